// A process for the tests to kill: changes a folder `times` times, or holds its lock.
import { transact } from '../../src/store/store.ts';
import { advance, stateOf } from './scenario.ts';

const [dir, times] = process.argv.slice(2);
if (times === 'hold') {
  await transact(
    stateOf(dir),
    {},
    () => new Promise((end) => setTimeout(end, 60_000, console.log('held'))),
  );
}
console.log('started');
for (let i = 0; i < Number(times); i++) console.log(await advance(dir));
