import { Tracer } from '@aws-lambda-powertools/tracer';
import { captureLambdaHandler } from '@aws-lambda-powertools/tracer/middleware';
import secretsManager from '@middy/secrets-manager';
import { defineJob } from 'millrace';

const tracer = new Tracer({ serviceName: 'traced' });
const job = defineJob('traced', { partitions: 1 })
  .use(captureLambdaHandler(tracer))
  .use(secretsManager({ fetchData: { token: 'api/token' }, setToContext: true, disablePrefetch: true }));

job
  .input('orders')
  .map((order, ctx) => {
    tracer.putAnnotation('order', order);
    return [order, ctx.lambda.token];
  })
  .to(job.output('signed'));

export default job;
