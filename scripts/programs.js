import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'kube-pki');

/** Where each program that the tests and the benchmark run comes from. */
const SOURCES = [
  {
    conda: ['kubernetes=1.34.3', 'etcd'],
    programs: [
      'kube-apiserver',
      'kube-controller-manager',
      'kube-scheduler',
      'kube-proxy',
      'kubelet',
      'kubeadm',
      'kubectl',
      'etcd',
      'etcdctl',
    ],
  },
  { debian: 'prometheus', programs: ['promtool'] },
  { debian: 'golang-cfssl', programs: ['cfssl', 'cfssljson'] },
  { debian: 'openssl', programs: ['openssl'] },
  { debian: 'default-jre-headless', programs: ['keytool'] },
  { debian: 'systemd', programs: ['systemd-analyze'] },
  { debian: 'git', programs: ['git'] },
  { debian: 'iproute2', programs: ['ip'] },
  { debian: 'curl', programs: ['curl'] },
  { debian: 'python3', programs: ['python3'] },
  { debian: 'zsh', programs: ['zsh'] },
  { debian: 'fish', programs: ['fish'] },
];

export const PROGRAMS = SOURCES.flatMap(({ programs }) => programs);

const sourceOf = (name) => SOURCES.find(({ programs }) => programs.includes(name));
const prefixOf = (packages) => join(CACHE, packages.join('_').replaceAll('=', '-'));
// Written last, so that an interrupted installation is not taken for a whole one.
const markerOf = (packages) => join(prefixOf(packages), '.installed');

/** The path of a program in KUBEBUILDER_ASSETS, in the cache or on PATH; else undefined. */
export function findProgram(name) {
  const { conda } = sourceOf(name) ?? {};
  const folders = [
    process.env.KUBEBUILDER_ASSETS,
    // The cache exists because PATH lacked something: its kubectl may be years older than these.
    conda && existsSync(markerOf(conda)) && join(prefixOf(conda), 'bin'),
    ...(process.env.PATH ?? '').split(delimiter),
  ];
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Installs conda-forge packages into the user's cache, once, and returns their bin folder. */
export function installFromCondaForge(packages) {
  const prefix = prefixOf(packages);
  if (!existsSync(markerOf(packages))) {
    console.error(`Installing ${packages.join(' ')} into ${prefix}`);
    mkdirSync(CACHE, { recursive: true });
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge'];
    execFileSync('micromamba', [...args, ...packages], { stdio: ['ignore', 'ignore', 'inherit'] });
    writeFileSync(markerOf(packages), '');
  }
  return join(prefix, 'bin');
}

/** Installs what micromamba can supply of `names`, and returns the names that are still missing. */
export function installPrograms(names = PROGRAMS) {
  const missing = () => names.filter((name) => !findProgram(name));
  const wanted = new Set(missing().map((name) => sourceOf(name)?.conda));
  for (const packages of wanted) {
    if (!packages || !findProgram('micromamba')) continue;
    try {
      installFromCondaForge(packages);
    } catch (error) {
      console.error(error.message);
    }
  }
  return missing();
}

/** The Debian packages that hold the programs which this machine lacks. */
export function missingDebianPackages() {
  return SOURCES.filter(({ debian, programs }) => debian && !programs.every(findProgram)).map(
    ({ debian }) => debian,
  );
}

/** One line for each group of missing programs, with the way to get it. */
export function howToGet(names) {
  return [...new Set(names.map(sourceOf))].map((source) => {
    const missing = names.filter((name) => sourceOf(name) === source).join(', ');
    if (source?.debian) return `${missing}: apt-get install ${source.debian}`;
    if (!source) return `${missing}: put it on PATH`;
    return `${missing}: put it on PATH, or install micromamba, which then fetches ${source.conda.join(' ')}`;
  });
}
