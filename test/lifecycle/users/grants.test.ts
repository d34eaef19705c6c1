import { expect, it } from 'vitest';
import { grantsFromOptions } from '../../../src/lifecycle/users/grants.ts';

const named = (verbs, resource) =>
  grantsFromOptions({ verbs, resources: [resource], resourceNames: ['a'], namespaces: ['dev'] });

it.each([[['create']], [['get', 'create']], [['patch', 'deletecollection']]])(
  'refuses to limit %j to a name that its requests do not carry',
  (verbs) => expect(() => named(verbs, 'configmaps')).toThrow('request carries no name'),
);

it.each([
  [['create'], 'pods/exec'],
  [['create', 'patch'], 'configmaps'],
])('limits %j on %s to a name', (verbs, resource) => {
  expect(named(verbs, resource)).toMatchObject([{ rules: [{ verbs, resourceNames: ['a'] }] }]);
});
