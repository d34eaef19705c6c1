import { REMOVED_PLUGINS } from '../../kubernetes/admission-plugins.ts';
import type { Rule } from '../rule.ts';
import { editFlags, settingFile } from '../setting-fixes.ts';
import { isBefore } from '../../kubernetes/versions.ts';
import { flagList } from '../../kubernetes/flags.ts';

const FLAGS = ['enable-admission-plugins', 'disable-admission-plugins', 'admission-control'];

export const removedPlugin: Rule = {
  id: 'removed-plugin',
  reason: 'The API server does not start with an admission plugin that it no longer has.',
  *check({ components }) {
    for (const component of components.filter(({ name }) => name === 'kube-apiserver')) {
      const isRemoved = (plugin: string): boolean =>
        Object.hasOwn(REMOVED_PLUGINS, plugin) &&
        !isBefore(component.version, REMOVED_PLUGINS[plugin]!.since);
      for (const flag of FLAGS) {
        const plugins = flagList(component.flags, flag);
        const kept = plugins.filter((name) => !isRemoved(name));
        for (const plugin of plugins.filter(isRemoved)) {
          yield {
            severity: 'error',
            at: settingFile(component, flag),
            kind: plugin,
            message: `the admission plugin ${plugin} is gone; its successor is ${REMOVED_PLUGINS[plugin]!.successor}`,
            fix: editFlags(component, kept[0] ? `set --${flag}=${kept}` : `remove --${flag}`, flag),
          };
        }
      }
    }
  },
};
