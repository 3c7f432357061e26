import { describeScenarios } from '../scenarios/scenarios.fixture.ts';

describeScenarios('the scenarios, on the embedded stack,');
