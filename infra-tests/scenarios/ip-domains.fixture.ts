import { defineJob } from 'millrace';

const job = defineJob('ip-domains', { partitions: 4, strict: true });
const domains = job.sharedStore('domains');

job
  .input('prefixes', { key: ({ prefix }) => prefix, bootstrap: true })
  .on(({ prefix, domain }, ctx) => ctx.state(domains).set(prefix, domain));

job
  .input('views', { key: ({ page }) => page })
  .map(({ page, ip }, ctx) => ({ page, domain: ctx.state(domains).get(ip.split('.', 2).join('.')) ?? null }))
  .to(job.output('enriched'));

export default job;
