// What only a search has: its examples, how it stands, and the making of its model.
import { OFTEN_MS, follow } from "./feeds.js";
import { api, button, byId, counted, element, enable, keepChildren, onPress, sentence, write } from "./page.js";
import { Picture } from "./picture.js";
import { playWord, toggle } from "./player.js";
import { change, onChange, say, state } from "./state.js";
import { allSaved } from "./verdicts.js";
import { heard } from "./words.js";

const EXAMPLES_SHOWN = 6;
/** A calibration has the same rounds, on a model's highest alerts, and ends in new thresholds for that model. */
const WORDS = {
  search: {
    start: "Train a model", busy: "Training…", again: "Train again", failed: "Training failed. ",
    behind: "it has not learnt from your latest verdicts",
  },
  calibration: {
    start: "Set the thresholds", busy: "Setting…", again: "Set them again", failed: "",
    behind: "your latest verdicts have had no say in it",
  },
};

follow({
  modes: ["search"],
  get everyMs() {
    return state.progress?.training.doing ? OFTEN_MS : Infinity;
  },
  load: async () => ({ progress: await api("search") }),
});

onPress(byId("train"), async () => {
  if (!(await allSaved())) return;
  await api("search/model", "POST").then((progress) => change({ progress }), (error) => say(error.message, "bad"));
});

function makeExample(example) {
  const picture = new Picture(example.n);
  const tools = element("div", "tools", button("play", "Play", () => toggle(picture)), element("strong", "", example.label));
  return Object.assign(element("li", "example", picture.node, tools), { picture });
}

function drawExamples(examples) {
  // The first of each label comes before the second of any.
  const rank = (example) => examples.filter(({ label }) => label === example.label).indexOf(example);
  const shown = [...examples].sort((a, b) => rank(a) - rank(b)).slice(0, EXAMPLES_SHOWN);
  const nodes = keepChildren(byId("examples"), shown.map(({ n }) => n), (n) => makeExample(shown.find((own) => own.n === n)));
  for (const node of nodes) write(node.querySelector(".play"), playWord(node.picture));
  write(byId("examples-title"), examples.length === 1 ? "Your example" : "Your examples");
}

function drawTraining({ doing, share, problem, model, summary, outdated }, canTrain) {
  const words = WORDS[state.about.purpose];
  enable(byId("train"), canTrain && !doing);
  write(byId("train"), doing ? words.busy : model ? words.again : words.start);
  byId("training").hidden = !doing;
  byId("training").value = share ?? 0;
  const text = doing ? `${sentence(doing)} You can go on judging meanwhile.`
    : problem ? words.failed + sentence(problem)
    : model ? `The model is ready${outdated ? `, but ${words.behind}` : ""}. It is also saved as ${model}.`
    : "";
  write(byId("training-state"), text);
  byId("training-state").className = problem ? "bad" : "";
  byId("model").hidden = !model;
  write(byId("model-summary"), (summary ?? []).join("\n"));
}

onChange(() => {
  byId("search-section").hidden = state.about.purpose !== "search";
  if (state.about.mode !== "search" || !state.progress) return;
  const { verdicts, recordings, hours, advice, examples, training, can_train: canTrain } = state.progress;
  const length = hours < 1 ? counted(Math.ceil(hours * 60), "minute") : counted(Math.round(hours * 10) / 10, "hour");
  write(byId("summary"), `${state.about.name}: ${counted(recordings, "recording")}, ${length}`);
  const given = Object.entries(verdicts).filter(([, count]) => count);
  const tally = given.map(([verdict, count]) => `${count} ${heard(verdict)}`).join(", ");
  write(byId("progress"), tally ? `So far: ${tally}.` : "No verdicts yet.");
  write(byId("advice"), sentence(advice));
  drawExamples(examples);
  drawTraining(training, canTrain);
});
