import { tally } from './tally.fixture.ts';

export default tally({ takesRefunds: true });
