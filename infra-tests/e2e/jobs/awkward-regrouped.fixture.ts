import { byRange } from 'millrace';
import { awkward } from './awkward.fixture.ts';

export default awkward(byRange(2));
