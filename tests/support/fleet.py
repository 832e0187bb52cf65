import yaml


def start_provisioned(broker, folder):
    """Mosquitto with the very files that `provision` wrote, but on loopback and with its data in the test's folder."""
    text = (folder / "broker/panthoot.conf").read_text().replace("/etc/mosquitto/panthoot", str(folder / "broker"))
    text = text.replace(f"listener {broker.port}", f"listener {broker.port} 127.0.0.1")
    return broker.start(f"persistence_location {broker.folder}/\n{text}")


def login_of(path):
    """What an `Inbox` needs to log in with a provisioned settings file."""
    settings = yaml.safe_load(path.read_text())
    return {"login": (settings["username"], settings["password"]), "tls": {"ca_certs": path.with_name("ca.crt")}}
