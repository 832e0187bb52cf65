"""Commands and models in a few words."""

from collections.abc import Mapping

from panthoot_edge.protocol.commands import Command, InstallModel, PromoteModel, RemoveModel, SendClip, SetThreshold


def model_words(model_id: str, names: Mapping[str, str]) -> str:
    """With the name of its file, if that was sent from here."""
    return f"{model_id} ({names[model_id]})" if model_id in names else model_id


def words_for(command: Command, new_model: str = "a new model") -> str:
    match command:
        case SendClip():
            return f"send the clip of {command.event}"
        case SetThreshold():
            whose = f" in model {command.model}" if command.model else ""
            return f"set the threshold of {command.label}{whose} to {command.threshold:g}"
        case InstallModel(role="shadow"):
            return f"run {new_model} in shadow"
        case InstallModel():
            return f"{'add' if command.role else 'change to'} {new_model}"
        case PromoteModel():
            return f"promote model {command.model}" if command.model else "promote the model in shadow"
        case RemoveModel():
            return f"remove model {command.model}"
        case _:
            return "roll back the last change of models"
