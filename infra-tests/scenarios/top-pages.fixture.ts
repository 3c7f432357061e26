import { rankingJob } from './ranking.fixture.ts';

export default rankingJob();
