/** Told of long work as it advances: `done` of `total` in the step named `label`. */
export type Progress = (label: string, done: number, total: number) => void;
