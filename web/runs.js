// Passes each run's events to the workflow that queued it, even if its tab is not in front.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { findNode } from "./canvas.js";

const listeners = { start: [], cached: [], status: [], fault: [], turn: [], story: [], output: [], cancel: [] };
const workflowOfRun = new Map();
const workflowOfResult = new Map();
const missed = new WeakMap();
const changes = [];
const noticed = [];
let queueing = Promise.resolve();
let latestId;
let runningId;
let fault;

const activeWorkflow = () => app.extensionManager.workflow.activeWorkflow;

// `listener` gets the node, the event's details, and the node's id in the run.
export function onRun(kind, listener) {
  listeners[kind].push(listener);
}

// `listener` is called when the queue is empty, after the last run's own events.
export function onIdle(listener) {
  api.addEventListener("status", async ({ detail }) => {
    if (detail?.exec_info?.queue_remaining) return;
    await queueing;
    listener();
  });
}

// `change` may rewrite the inputs that are sent for a node. Exporting a workflow does not call it.
export function beforeQueueing(change) {
  changes.push(change);
}

// Queues the workflow. Resolves to the run's id, or to nothing if the host refused it.
export async function queueRun() {
  const before = latestId;
  await app.queuePrompt(0, 1);
  await queueing;
  return latestId === before ? undefined : latestId;
}

// Does nothing to a run that has ended.
export async function cancelRun(id) {
  if (!id) return;
  const post = (path, body) => api.fetchApi(path, { method: "POST", body: JSON.stringify(body) });
  await post("/queue", { delete: [id] });
  await post("/interrupt", { prompt_id: id });
}

function notify(kind, executionId, details) {
  const node = findNode(executionId);
  if (node) for (const listener of listeners[kind]) listener(node, details, executionId);
}

async function deliver(kind, executionId, details, runId = runningId) {
  if (["status", "fault", "cancel"].includes(kind) && !noticed.includes(executionId)) noticed.push(executionId);
  await queueing; // A quick run's events can overtake the answer that gives its id.
  // A run from before a reload belongs to the tab that the reload brought back.
  const workflow = workflowOfRun.get(runId) ?? activeWorkflow();
  workflowOfRun.set(runId, workflow);
  const resultId = details?.atelier_id?.[0];
  if (resultId) workflowOfResult.set(resultId, workflow);
  if (workflow === activeWorkflow()) notify(kind, executionId, details);
  else missed.set(workflow, [...(missed.get(workflow) ?? []), [kind, executionId, details]]);
}

function noteWhoQueues() {
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = function (...parameters) {
    const workflow = activeWorkflow();
    for (const [id, node] of Object.entries(parameters[1].output)) {
      for (const change of changes) change(node, findNode(id));
    }
    const queued = queuePrompt.apply(this, parameters);
    const noted = queued.then(({ prompt_id }) => {
      workflowOfRun.set(prompt_id, workflow);
      latestId = prompt_id;
    });
    queueing = Promise.allSettled([queueing, noted]);
    return queued;
  };
}

// The host sends nothing for the nodes that it does not run again.
async function deliverCached({ detail: { nodes, prompt_id } }) {
  if (!nodes.length) return;
  const query = new URLSearchParams(nodes.map((id) => ["node", id]));
  const found = await (await api.fetchApi(`/atelier/cards/${prompt_id}?${query}`)).json();
  for (const [id, cards] of Object.entries(found)) deliver("cached", id, cards, prompt_id);
}

// The host marks the node that it was running, which need not be the one that must change.
function blame({ detail }) {
  if (fault) Object.assign(detail, { node_id: fault.node, node_type: fault.class_type });
  deliver("fault", detail.node_id, { text: fault?.text ?? detail.exception_message });
  fault = undefined;
}

app.registerExtension({
  name: "PromptAtelier.runs",

  setup() {
    noteWhoQueues();
    api.addEventListener("execution_start", ({ detail }) => {
      runningId = detail.prompt_id;
      fault = undefined;
      // A new run takes the last one's notices away.
      for (const id of noticed.splice(0)) deliver("start", id);
    });
    api.addEventListener("execution_cached", deliverCached);
    api.addEventListener("executed", ({ detail }) => {
      if (detail.output) deliver("output", detail.display_node ?? detail.node, detail.output);
    });
    for (const kind of ["status", "turn", "story"]) {
      api.addEventListener(`atelier.${kind}`, ({ detail }) => deliver(kind, detail.node, detail));
    }
    api.addEventListener("atelier.cards", ({ detail }) => deliver("output", detail.node, detail));
    api.addEventListener("atelier.fault", ({ detail }) => (fault = detail));
    api.addEventListener("execution_error", blame, { capture: true });
    api.addEventListener("execution_interrupted", ({ detail }) => deliver("cancel", detail.node_id));
  },

  afterConfigureGraph() {
    // The host makes the tab the active one just after this call.
    setTimeout(() => {
      const events = missed.get(activeWorkflow()) ?? [];
      missed.delete(activeWorkflow());
      for (const event of events) notify(...event);
    }, 200);
  },

  // Outputs come back this way when a run is opened from the history, and at each change of tab.
  onNodeOutputsUpdated(outputs) {
    // The host files a result under the tab that was in front, which may be another workflow's.
    const open = app.extensionManager.workflow.openWorkflows;
    for (const [id, output] of Object.entries(outputs)) {
      const resultId = output?.atelier_id?.[0];
      const isDelivered = open.includes(workflowOfResult.get(resultId));
      if (resultId && !isDelivered) notify("output", id, output);
    }
  },
});
