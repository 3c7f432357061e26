import {
  GetObjectCommand,
  type GetObjectCommandInput,
  type GetObjectCommandOutput,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import type { Folder, FolderEntry } from '../../ports/folder.ts';
import { parseS3Url } from '../../ports/folder.ts';
import { type AwsConfig, type ClientLimits, clientOptions } from './client.ts';
import { type Call, explained, failedWith, present } from './errors.ts';

export interface S3Config extends AwsConfig {
  /** Set by `settleS3Config`: the client's options that the SDK would otherwise look up again. */
  readonly settled?: { readonly useFipsEndpoint: boolean; readonly useDualstackEndpoint: boolean };
}

type GetObject = (conditions?: Pick<GetObjectCommandInput, 'Range' | 'IfMatch'>) => Promise<GetObjectCommandOutput>;

const S3_LIMITS: ClientLimits = { timeoutMs: 120_000, maxAttempts: 4, maxSockets: 16 };

/** S3 redirects from any region to the bucket's, so none needs to be set. */
const ANY_REGION = 'us-east-1';

/** `url` is `s3://BUCKET` or `s3://BUCKET/FOLDER`. Only the names that begin with `stem` are listed. */
export function s3Folder(url: string, config: S3Config = {}, stem = ''): Folder {
  const { bucket: Bucket, prefix } = parseS3Url(url);
  const client = s3Client(config);
  const call = (action: string): Call => ({ service: 's3', action, resource: Bucket });
  return {
    location: url,

    async *list(): AsyncGenerator<FolderEntry> {
      let ContinuationToken: string | undefined;
      do {
        const command = new ListObjectsV2Command({ Bucket, Prefix: prefix + stem, ContinuationToken });
        const page = await explained(call('ListBucket'), client.send(command));
        // S3's console makes an empty object for each folder.
        for (const { Key = '', Size = 0 } of page.Contents?.filter(({ Key }) => !Key?.endsWith('/')) ?? []) {
          yield { name: Key.slice(prefix.length), bytes: Size };
        }
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken !== undefined);
    },

    async open(name): Promise<AsyncIterable<Uint8Array> | undefined> {
      const get: GetObject = (conditions) =>
        explained(call('GetObject'), client.send(new GetObjectCommand({ Bucket, Key: prefix + name, ...conditions })));
      try {
        return bodyOf(await get(), get);
      } catch (error) {
        if (failedWith(error, 'NoSuchKey')) return undefined;
        throw error;
      }
    },

    async write(name, Body): Promise<void> {
      await explained(call('PutObject'), client.send(new PutObjectCommand({ Bucket, Key: prefix + name, Body })));
    },
  };
}

/**
 * Looks up now what the SDK would find in the environment and the shared files, for a process that is about to lose
 * them. The credentials are not renewed when they expire.
 */
export async function settleS3Config(): Promise<S3Config> {
  const region = await new S3Client({}).config.region().catch(() => ANY_REGION);
  const found = new S3Client({ region }).config;
  // The SDK's types hide this provider, and nothing else knows a profile's `endpoint_url` and `services`.
  const { serviceConfiguredEndpoint } = found as { serviceConfiguredEndpoint?: () => Promise<string | undefined> };
  return {
    credentials: await found.credentials(),
    region,
    endpoint: await present(serviceConfiguredEndpoint, 'endpoint provider')(),
    settled: {
      useFipsEndpoint: await found.useFipsEndpoint(),
      useDualstackEndpoint: await found.useDualstackEndpoint(),
    },
  };
}

export function s3Client(config: S3Config, limits = S3_LIMITS): S3Client {
  const { settled, endpoint } = config;
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL } = settled ? {} : process.env;
  return new S3Client({
    ...clientOptions(config, limits),
    ...settled,
    ignoreConfiguredEndpointUrls: settled !== undefined,
    // An emulator's address has no room for a bucket in its host name.
    forcePathStyle: Boolean(endpoint || AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL),
    followRegionRedirects: true,
  });
}

/** S3 drops a connection that is read slowly, so a body that breaks off goes on from there, in the same version. */
async function* bodyOf(first: GetObjectCommandOutput, get: GetObject): AsyncGenerator<Uint8Array> {
  const chunksOf = ({ Body }: GetObjectCommandOutput): AsyncIterator<Uint8Array> =>
    (present(Body, 'Body') as AsyncIterable<Uint8Array>)[Symbol.asyncIterator]();
  let chunks = chunksOf(first);
  let offset = 0;
  let failures = 0;
  try {
    for (;;) {
      const next = await chunks.next().catch((error: unknown) => {
        // An error after the last byte is a wrong checksum, which reading on would hide.
        if (++failures === S3_LIMITS.maxAttempts || offset === first.ContentLength) throw error;
      });
      if (next === undefined) {
        chunks = chunksOf(await get({ Range: `bytes=${offset}-`, IfMatch: first.ETag }));
        continue;
      }
      if (next.done) return;
      offset += next.value.length;
      failures = 0;
      yield next.value;
    }
  } finally {
    await chunks.return?.();
  }
}
