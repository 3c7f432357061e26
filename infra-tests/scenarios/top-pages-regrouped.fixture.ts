import { byRange } from 'millrace';
import { rankingJob } from './ranking.fixture.ts';

export default rankingJob({ grouper: byRange(2) });
