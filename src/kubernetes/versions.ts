/** A release of Kubernetes or etcd, without its patch number. */
export type Version = `${number}.${number}`;

/** The release that an image's tag names, as in `registry.k8s.io/kube-apiserver:v1.34.3`. */
export function imageVersion(image: string): Version | undefined {
  return /:v?(\d+\.\d+)(?:[.+_-][^/:@]*)?(?:@|$)/.exec(image)?.[1] as Version | undefined;
}

/** An unknown version counts as the current one, and so is before none. */
export function isBefore(version: Version | undefined, other: Version): boolean {
  return version !== undefined && version.localeCompare(other, 'en', { numeric: true }) < 0;
}
