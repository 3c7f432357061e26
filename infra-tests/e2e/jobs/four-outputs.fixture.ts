import { allInOne, defineJob } from 'millrace';

const job = defineJob('sales', { partitions: 2, grouper: allInOne() });
const orders = job.input('orders');

for (const name of ['table', 'queue', 'bucket']) orders.to(job.output(name));
// A bus drops no repeats, so its reader needs the ids.
orders.to(job.output('bus', { format: 'cloudevents' }));

export default job;
