import * as v from 'valibot';
import { unique } from '../../../support/collections.ts';
import { MINUTE, SECOND } from '../../../support/duration.ts';
import { mapping, parsedBy } from '../../../yaml/validate.ts';
import { ADMISSION_PLUGINS, parsePlugin } from '../../../kubernetes/admission-plugins.ts';
import { DEFAULT_INSTALL_DIR } from '../../layout.ts';
import {
  choice,
  uniqueList,
  duration,
  list,
  optional,
  anyMapping,
  withDefault,
  required,
  urlPath,
  webhookEntries,
  wholeNumber,
} from './fields.ts';

const plugin = v.pipe(v.string(), v.metadata({ enum: ADMISSION_PLUGINS }), parsedBy(parsePlugin));

const limitSchema = mapping({
  type: required(
    'What shares one allowance.',
    choice(['Server', 'Namespace', 'User', 'SourceAndObject']),
  ),
  qps: required('Events a second.', wholeNumber(1)),
  burst: required('Events at once.', wholeNumber(1)),
  cacheSize: optional('How many allowances are kept.', wholeNumber(1)),
});

const imageCacheTime = v.pipe(
  duration,
  v.check((time) => time >= SECOND && time <= 30 * MINUTE, 'must be from 1s to 30m'),
);

const settingsSchema = mapping({
  enable: withDefault("Plugins beside NodeRestriction and Kubernetes' defaults.", list(plugin), []),
  disable: withDefault("Plugins among Kubernetes' defaults to turn off.", list(plugin), []),
  eventRateLimit: optional(
    'Turns EventRateLimit on.',
    mapping({
      limits: required(
        'One for each type.',
        v.pipe(
          uniqueList(limitSchema, ({ type }) => type),
          v.nonEmpty('is empty'),
        ),
      ),
    }),
  ),
  imagePolicyWebhook: optional(
    'Turns ImagePolicyWebhook on.',
    mapping({
      ...webhookEntries,
      allowTTL: withDefault('How long a yes is kept.', imageCacheTime, '5m'),
      denyTTL: withDefault('How long a no is kept.', imageCacheTime, '30s'),
      defaultAllow: withDefault('Admit pods while the server is down.', v.boolean(), false),
      installDir: withDefault(
        "Where control planes' bundles are installed: this plugin takes no relative path.",
        urlPath,
        DEFAULT_INSTALL_DIR,
      ),
    }),
  ),
  configuration: withDefault(
    'The configuration of any other plugin, by its name. Turns it on.',
    v.record(plugin, anyMapping),
    {},
  ),
});
type Settings = v.InferOutput<typeof settingsSchema>;

/** The plugins that do not start without a configuration, and the key that gives it. */
const PLUGINS_NEEDING_SETTINGS = [
  ['EventRateLimit', 'eventRateLimit', '{ limits: [{ type: Server, qps: 50, burst: 100 }] }'],
  ['ImagePolicyWebhook', 'imagePolicyWebhook', '{ url: https://images.example.com/review }'],
] as const;

function enabledPlugins(settings: Settings): string[] {
  const configured = PLUGINS_NEEDING_SETTINGS.filter(([, key]) => settings[key]).map(
    ([name]) => name,
  );
  const { enable, configuration } = settings;
  return unique(['NodeRestriction', ...enable, ...configured, ...Object.keys(configuration)]);
}

function findAdmissionProblem(settings: Settings): string | undefined {
  const enabled = enabledPlugins(settings);
  for (const [name, key, example] of PLUGINS_NEEDING_SETTINGS) {
    if (name in settings.configuration || (enabled.includes(name) && !settings[key])) {
      return `${name} needs its settings under admission.${key}\nfor example: ${key}: ${example}`;
    }
  }
  const both = settings.disable.find((name) => enabled.includes(name));
  if (both === 'NodeRestriction') {
    return 'NodeRestriction cannot be disabled\nwithout it, any node may change every node and pod';
  }
  return both && `${both} is both enabled and disabled`;
}

export const admissionSchema = v.pipe(
  settingsSchema,
  v.check(
    (settings) => findAdmissionProblem(settings) === undefined,
    ({ input }) => findAdmissionProblem(input)!,
  ),
  v.transform((settings) => ({ ...settings, enable: enabledPlugins(settings) })),
);
