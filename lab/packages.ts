// The real programs of the lab, and where their makers publish them.
const KUBERNETES = '1.34.3';
const ARCH = process.arch === 'x64' ? 'amd64' : process.arch;

export interface Release {
  url: string;
  /** The makers' own list of SHA-256 sums. */
  sumsUrl: string;
  /** Where the program is, if the download is a tarball. */
  member?: string;
}

export interface Package<Program extends string = string> {
  /** On conda-forge. */
  name: string;
  version: string;
  programs: readonly Program[];
  release?: (program: string, version: string) => Release;
}

function kubernetesRelease(program: string, version: string): Release {
  const url = `https://dl.k8s.io/release/v${version}/bin/linux/${ARCH}/${program}`;
  return { url, sumsUrl: `${url}.sha256` };
}

function githubRelease(repository: string, version: string, folder: string, sums: string) {
  const base = `https://github.com/${repository}/releases/download/v${version}`;
  return { url: `${base}/${folder}.tar.gz`, sumsUrl: `${base}/${sums}` };
}

const kubernetes = <const Program extends string>(
  name: string,
  ...programs: Program[]
): Package<Program> => ({
  name,
  version: KUBERNETES,
  programs,
  release: kubernetesRelease,
});

const ETCD: Package<'etcd'> = {
  name: 'etcd',
  version: '3.4.16',
  programs: ['etcd'],
  release(program, version) {
    const folder = `etcd-v${version}-linux-${ARCH}`;
    return {
      ...githubRelease('etcd-io/etcd', version, folder, 'SHA256SUMS'),
      member: `${folder}/${program}`,
    };
  },
};

const PROMETHEUS: Package<'prometheus'> = {
  name: 'prometheus',
  version: '2.34.0',
  programs: ['prometheus'],
  release(program, version) {
    const folder = `prometheus-${version}.linux-${ARCH}`;
    return {
      ...githubRelease('prometheus/prometheus', version, folder, 'sha256sums.txt'),
      member: `${folder}/${program}`,
    };
  },
};

export const LAB_PACKAGES = [
  ETCD,
  kubernetes('kubernetes-server', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'),
  kubernetes('kubernetes-client', 'kubectl'),
  PROMETHEUS,
];

// Only tests need the rest.
export const NODE_24: Package<'node'> = { name: 'nodejs', version: '24.16.0', programs: ['node'] };
export const KUBELET = kubernetes('kubernetes-node', 'kubelet');
export const HELM: Package<'helm'> = {
  name: 'kubernetes-helm',
  version: '3.19.0',
  programs: ['helm'],
  release(program, version) {
    const url = `https://get.helm.sh/helm-v${version}-linux-${ARCH}.tar.gz`;
    return { url, sumsUrl: `${url}.sha256sum`, member: `linux-${ARCH}/${program}` };
  },
};
export const ACTIONLINT: Package<'actionlint'> = {
  name: 'actionlint',
  version: '1.7.12',
  programs: ['actionlint'],
};
