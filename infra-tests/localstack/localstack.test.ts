import { describeScenarios } from '../scenarios/scenarios.fixture.ts';

describeScenarios(
  'the scenarios, deployed by the CDK to LocalStack,',
  process.env.LOCALSTACK_URL || 'http://127.0.0.1:4566',
);
