// Three-way merge of stories. It carries edits past a run that was under way, and undoes an edit
// without undoing what was written or painted since.
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const isObject = (value) => value?.constructor === Object;
const byId = (list) => new Map(list.map((item) => [item.id, item]));

// `ours`, with the change from `base` to `theirs`. Where both have changed a value, ours stays.
export function merged(base, ours, theirs) {
  if (same(base, ours)) return theirs;
  if (same(base, theirs) || !(isObject(ours) && isObject(theirs))) return ours;
  const result = {};
  for (const key of new Set([...Object.keys(ours), ...Object.keys(theirs)])) {
    const merge = key === "panels" || key === "cast" ? mergedList : merged;
    result[key] = merge(base?.[key], ours[key], theirs[key]);
  }
  if ("sheet" in result) result.sheet = mergedSheet(base?.sheet, ours.sheet, theirs.sheet);
  // Keep is for the picture that was shown when it was pressed.
  if (ours.kept && !base?.kept) for (const key of ["picture", "seed"]) result[key] = ours[key];
  return result;
}

// Half of one sheet and half of another would be neither.
function mergedSheet(base, ours, theirs) {
  const isAnother = (sheet) => sheet?.file !== base?.file || sheet?.seed !== base?.seed;
  if (isAnother(ours) || (ours?.kept && !base?.kept && ours.take)) return ours;
  return isAnother(theirs) ? theirs : merged(base, ours, theirs);
}

function mergedList(base = [], ours = [], theirs = []) {
  const [before, own, other] = [base, ours, theirs].map(byId);
  const isReordered = !same(
    [...own.keys()].filter((id) => before.has(id)),
    [...before.keys()].filter((id) => own.has(id)),
  );
  const [leading, following] = isReordered ? [own, other] : [other, own];
  const order = [...leading.keys()];
  let last = -1;
  for (const id of following.keys()) {
    if (!order.includes(id)) order.splice(last + 1, 0, id);
    last = order.indexOf(id);
  }
  return order
    .filter((id) => !before.has(id) || (own.has(id) && other.has(id)))
    .map((id) => merged(before.get(id), own.get(id), other.get(id)));
}
