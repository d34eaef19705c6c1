/** A result's steps, or those with these actions, once for each node that takes them. */
export const stepsIn = ({ rollout }, ...actions) =>
  rollout.flatMap(({ nodes, steps, by }) =>
    (nodes.length > 0 ? nodes : [undefined]).flatMap((node) =>
      steps
        .filter(({ action }) => actions.length === 0 || actions.includes(action))
        .map((step) => ({ ...step, node, by })),
    ),
  );

export const commandsIn = (result, ...actions) =>
  stepsIn(result, ...actions).flatMap(({ command }) => command ?? []);

export const installedNodes = (result) => stepsIn(result, 'install').map(({ node }) => node);

export const handedOut = (result) =>
  stepsIn(result, 'update-clients').flatMap(({ files }) => files);
