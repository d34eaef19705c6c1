import { REMOVED_PLUGINS } from '../../kubernetes/admission-plugins.ts';
import { editFlags } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { flagList } from '../../kubernetes/flags.ts';

const FLAGS = ['enable-admission-plugins', 'disable-admission-plugins', 'admission-control'];

export const removedPlugin: Rule = {
  id: 'removed-plugin',
  reason: 'The API server does not start with an admission plugin that it no longer has.',
  *check({ components }) {
    for (const component of components.filter(({ name }) => name === 'kube-apiserver')) {
      for (const flag of FLAGS) {
        const plugins = flagList(component.flags, flag);
        const kept = plugins.filter((name) => !Object.hasOwn(REMOVED_PLUGINS, name));
        for (const plugin of plugins.filter((name) => Object.hasOwn(REMOVED_PLUGINS, name))) {
          yield {
            severity: 'error',
            at: component.source!,
            kind: plugin,
            message: `the admission plugin ${plugin} is gone; its successor is ${REMOVED_PLUGINS[plugin]}`,
            fix: editFlags(component, kept[0] ? `set --${flag}=${kept}` : `remove --${flag}`),
          };
        }
      }
    }
  },
};
