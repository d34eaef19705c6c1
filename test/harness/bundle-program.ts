import { bundleProgram } from '../../scripts/bundle.js';

export default async function setup() {
  await bundleProgram();
}
