export const ORIGIN = { job: 'sales', output: 'minutes', deploymentId: 'blue', epoch: 1, group: 'p0', commit: 1 };

const TIME = Date.UTC(2025, 3, 3, 12);

/** One record for each value, as a commit would hold them. `fields` may be a function of the record's place. */
export function recordsOf(values, fields = {}) {
  return values.map((value, offset) => {
    const json = JSON.stringify(value);
    const own = typeof fields === 'function' ? fields(offset) : fields;
    return { id: `id-${offset}`, revision: 0, key: 'north', time: TIME, json, body: json, offset, ...own };
  });
}

export const statusesOf = (results) => results.map(({ status }) => status);
