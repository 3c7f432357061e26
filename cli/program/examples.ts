export function examples(...commands: readonly string[]): string {
  return ['\nExamples:', ...commands.map((command) => `  $ millrace ${command}`)].join('\n');
}

export const FILES =
  'a file of JSON, CSV or TSV, gzipped or not; a folder or s3://BUCKET/PREFIX of them; or - for stdin';
