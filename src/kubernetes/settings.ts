import type { ComponentName } from './components.ts';
import type { CredentialRole as Role } from './credentials.ts';

export { COMPONENTS } from './components.ts';
export type { ComponentName, Role };
