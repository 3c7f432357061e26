// The order of the reference. An export goes in the first section whose `names` match it, or else under "Other exports".

export interface Section {
  readonly title: string;
  /** The page of the manual that explains the section with examples, as a path under docs/. */
  readonly guide: string;
  readonly names: RegExp;
}

export const SECTIONS: Readonly<Record<string, readonly Section[]>> = {
  millrace: [
    { title: 'Jobs', guide: 'concepts.md', names: /^(defineJob|Job|Duration)/ },
    {
      title: 'Inputs and decoders',
      guide: 'records.md',
      names: /^(Input|json|text|cloudWatch|dynamoDb)|Decoder$/i,
    },
    { title: 'Sources and operators', guide: 'operators.md', names: /Source$|Async|Dedupe|Join/ },
    { title: 'Handlers', guide: 'state.md', names: /^(Context|Handler|Logger|RetryableError|Timer)/ },
    { title: 'Windows', guide: 'time-and-windows.md#windows', names: /^(Window|Calendar)/ },
    {
      title: 'Aggregators',
      guide: 'time-and-windows.md#aggregators',
      names: /^(count|sum|mean|min|max|first|last|percentile|top)$|distinct|aggregator/i,
    },
    { title: 'State', guide: 'state.md', names: /^(State|Value|Map|List|Set|Items)/ },
    { title: 'Shared stores', guide: 'shared-stores.md', names: /^Shared/ },
    { title: 'Outputs and sinks', guide: 'guarantees.md', names: /^(Output|Sink)/ },
    { title: 'Groupers', guide: 'grouping.md', names: /^(by[A-Z]|allInOne|Grouper)|Slice$/ },
    { title: 'Middleware', guide: 'middleware.md', names: /Middleware|Lambda/ },
  ],
  'millrace/cdk': [
    { title: 'The construct', guide: 'deploying.md', names: /^StreamJob/ },
    { title: 'Destinations', guide: 'destinations.md', names: /Destination/ },
    { title: 'Alarms', guide: 'runbook.md', names: /Alarm/ },
    { title: 'The types of other props', guide: 'deploying.md', names: /(Props|Options|Reader)$/ },
  ],
  'millrace/client': [
    { title: 'Reading a deployed job', guide: 'state.md#reading-state-from-another-function', names: /./ },
  ],
  'millrace/testing': [
    { title: 'Testing a job', guide: 'testing.md', names: /^(testJob|TestOptions|TestRun|Send|Usage|OpenWindow)/ },
    { title: 'Testing a deployment', guide: 'integration-tests.md', names: /Deployment|^Wait/ },
    { title: 'Testing regions', guide: 'regions.md', names: /Regions/ },
    { title: 'Dead letters', guide: 'guarantees.md', names: /^DeadLetter/ },
  ],
};
