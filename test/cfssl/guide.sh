# A cluster's credentials, made the way that the from-scratch guides make them.
set -euo pipefail

cat > ca-config.json <<JSON
{
	"signing": {
		"default": { "expiry": "8760h" },
		"profiles": {
			"kubernetes": {
				"usages": ["signing", "key encipherment", "server auth", "client auth"],
				"expiry": "87600h"
			}
		}
	}
}
JSON

request() {
  cat <<JSON
{
  "CN": "$1",
  "hosts": [$3],
  "key": { "algo": "rsa", "size": 2048 },
  "names": [{ "C": "CN", "ST": "BeiJing", "L": "BeiJing", "O": "$2", "OU": "System" }]
}
JSON
}
signing="-ca=ca.pem -ca-key=ca-key.pem -config=ca-config.json -profile=kubernetes"

request kubernetes k8s '' > ca-csr.json
cfssl gencert -initca ca-csr.json | cfssljson -bare ca

request kubernetes k8s '' > kubernetes-csr.json
cfssl gencert $signing -hostname=127.0.0.1,10.96.0.1,kubernetes.default kubernetes-csr.json |
  cfssljson -bare kubernetes

request admin system:masters '""' | cfssl gencert $signing - | cfssljson -bare admin

request system:node:worker-1 system:nodes '"worker-1"' | cfssl genkey - | cfssljson -bare worker-1
cfssl sign $signing worker-1.csr | cfssljson -bare worker-1

echo "$(head -c 16 /dev/urandom | od -An -t x | tr -d ' '),kubelet-bootstrap,10001" > token.csv

for user in admin worker-1; do
  config="kubectl config --kubeconfig=$user.kubeconfig"
  $config set-cluster kubernetes --certificate-authority=ca.pem --embed-certs --server="$SERVER"
  $config set-credentials $user --client-certificate=$user.pem --client-key=$user-key.pem --embed-certs
  $config set-context default --cluster=kubernetes --user=$user
  $config use-context default
done
