//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// fakeKubelet runs rendered pods as local processes. Each pod's mount paths are moved into a folder of its own, and
// its ports to free ports on loopback. For a Deployment it runs one pod, which has the Deployment's name.
type fakeKubelet struct {
	*manifests
	t    *testing.T
	pods map[string]*pod
}

// pod is one pod that a fakeKubelet runs.
type pod struct {
	corev1.PodTemplateSpec
	// root is the folder that the pod's mount paths are moved into.
	root string
	// ports maps the name and the number of each container port to the loopback port that replaces it.
	ports   map[string]string
	process *world.Process
}

func newFakeKubelet(t *testing.T, m *manifests) *fakeKubelet {
	t.Helper()
	k := &fakeKubelet{manifests: m, t: t, pods: map[string]*pod{}}
	for name, workload := range m.workloads {
		names := []string{name}
		if workload.Kind == "StatefulSet" {
			names = nil
			for i := range *workload.Spec.Replicas {
				names = append(names, fmt.Sprint(name, "-", i))
			}
		}
		for _, name := range names {
			p := &pod{PodTemplateSpec: workload.Spec.Template, root: t.TempDir(), ports: map[string]string{}}
			for _, port := range p.Spec.Containers[0].Ports {
				_, localPort, _ := strings.Cut(world.FreeAddresses(t, 1)[0], ":")
				p.ports[port.Name] = localPort
				p.ports[fmt.Sprint(port.ContainerPort)] = localPort
			}
			p.Name = name
			k.pods[name] = p
		}
	}
	return k
}

// These patterns find what localize rewrites. The groups of serviceAddress are the pod's name, which is optional,
// the Service's name and the port.
var (
	mountedPath    = regexp.MustCompile(`(^|[\s"=>])(/(?:etc/nats|etc/pawl|secrets|configmaps|data)\b|/tmp$)`)
	listenAddress  = regexp.MustCompile(`(=|"0\.0\.0\.0):(\d+)`)
	serviceAddress = regexp.MustCompile(`(?:([\w-]+)\.)?([\w-]+)\.pawl\.svc:(\d+)`)
)

// localize rewrites the paths and addresses in a pod's argument, variable or configuration file to their local form.
func (k *fakeKubelet) localize(p *pod, text string) string {
	text = mountedPath.ReplaceAllString(text, "${1}"+p.root+"$2")
	text = listenAddress.ReplaceAllStringFunc(text, func(found string) string {
		before, port, _ := strings.Cut(found, ":")
		return before[:1] + "127.0.0.1:" + p.ports[port]
	})
	return serviceAddress.ReplaceAllStringFunc(text, func(address string) string { return k.resolve(p, address) })
}

// resolve returns the loopback address of a pod behind a Service's address. It also checks what a connection on
// loopback would not: that the network policies allow the connection, and that the pod's certificate is valid for
// the Service's host name.
func (k *fakeKubelet) resolve(from *pod, address string) string {
	groups := serviceAddress.FindStringSubmatch(address)
	podName := groups[1]
	service := k.services[groups[2]].Spec
	port, _ := strconv.Atoi(groups[3]) // the pattern matches only digits
	portIndex := slices.IndexFunc(service.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == port })
	if portIndex < 0 {
		k.t.Fatalf("%s is not a port of a Service", address)
	}
	for _, to := range k.pods {
		isSelected := labels.SelectorFromSet(service.Selector).Matches(labels.Set(to.Labels))
		hasName := podName == "" || podName == to.Name
		if !isSelected || !hasName {
			continue
		}
		if !k.mayReach(from.Labels, to.Labels, port) {
			k.t.Errorf("the network policies keep %s from %s", from.Name, address)
		}
		host, _, _ := strings.Cut(address, ":")
		secret := k.secrets[to.Spec.ServiceAccountName+"-tls"]
		certificate, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
		world.Must(k.t, err)
		world.Must(k.t, certificate.Leaf.VerifyHostname(host))
		return "localhost:" + to.ports[service.Ports[portIndex].TargetPort.String()]
	}
	k.t.Fatalf("%s leads to no pod", address)
	return ""
}

// mount writes the current content of a pod's volumes below the pod's root.
func (k *fakeKubelet) mount(p *pod) {
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		world.Must(k.t, os.MkdirAll(p.root+mount.MountPath, 0o750))
		i := slices.IndexFunc(p.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		// A mount with no volume is for a volume claim, which starts empty as an emptyDir does.
		if i < 0 || p.Spec.Volumes[i].EmptyDir != nil {
			continue
		}
		files := k.volumeFiles(p, p.Spec.Volumes[i])
		if len(files) == 0 {
			k.t.Fatalf("nothing has made what %s mounts at %s", p.Name, mount.MountPath)
		}
		// Each file is replaced atomically, as the kubelet does it.
		files.Write(k.t, filepath.Join(p.root, "next"))
		for key := range files {
			world.Must(k.t, os.Rename(filepath.Join(p.root, "next", key), filepath.Join(p.root, mount.MountPath, key)))
		}
	}
}

// volumeFiles returns the files of a ConfigMap volume or a Secret volume.
func (k *fakeKubelet) volumeFiles(p *pod, volume corev1.Volume) world.Files {
	files := world.Files{}
	if volume.ConfigMap != nil {
		for key, content := range k.configMaps[volume.ConfigMap.Name].Data {
			files[key] = k.localize(p, content)
		}
		return files
	}
	for key, content := range k.secrets[volume.Secret.SecretName].Data {
		files[key] = string(content)
	}
	return files
}

// run starts every pod with extraArgs after its own arguments, and returns once all the pods' probes pass.
func (k *fakeKubelet) run(extraArgs ...string) {
	for _, p := range k.pods {
		k.mount(p)
		k.start(p, extraArgs)
	}
	for _, p := range k.pods {
		k.awaitProbes(p)
	}
}

func (k *fakeKubelet) start(p *pod, extraArgs []string) {
	container := p.Spec.Containers[0]
	// The environment has no PATH, because Pawl's images have no other program, not even git.
	env := []string{}
	for _, variable := range container.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "metadata.name" {
			variable.Value = p.Name
		}
		value := strings.ReplaceAll(variable.Value, "$(POD_NAME)", p.Name)
		env = append(env, variable.Name+"="+k.localize(p, value))
	}
	// The entry point of an image that ko builds is the program that the image is named after.
	program, _, _ := strings.Cut(path.Base(container.Image), ":")
	program = filepath.Join(binDir, program)
	args := slices.Concat(container.Command, container.Args)
	for i := range args {
		args[i] = k.localize(p, args[i])
	}
	// Only NATS has a command: a shell script, which needs a PATH.
	if container.Command != nil {
		program = args[0]
		args = args[1:]
		env = append(env, "PATH="+binDir+":"+os.Getenv("PATH"))
	}
	p.process = world.Start(k.t, env, program, append(args, extraArgs...)...)
	p.process.LogOnFailure(k.t, p.Name)
}

func (k *fakeKubelet) awaitProbes(p *pod) {
	container := p.Spec.Containers[0]
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		get := probe.HTTPGet
		address := p.url(get.Port.String(), get.Path)
		if get.Scheme != corev1.URISchemeHTTPS {
			address = strings.Replace(address, "https", "http", 1)
		}
		world.Await(k.t, p.Name+" passes "+get.Path, func() bool {
			return p.process.HasEnded() || k.getStatus(address, "") == http.StatusOK
		})
		if p.process.HasEnded() {
			k.t.Fatalf("%s has ended", p.Name)
		}
	}
}

// url returns the HTTPS URL of a route on a container port, which is given by its name or its number.
func (p *pod) url(port, route string) string { return "https://127.0.0.1:" + p.ports[port] + route }

// clientTLS returns a client configuration that trusts the chart's CA.
func (k *fakeKubelet) clientTLS() *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(k.secretValue("pawl-ca", "tls.crt")))
	return &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
}

// getStatus returns the HTTP status of a GET request, or 0 if there is no response. The token may be empty.
func (k *fakeKubelet) getStatus(address, token string) int {
	request, err := http.NewRequestWithContext(k.t.Context(), http.MethodGet, address, nil)
	world.Must(k.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{TLSClientConfig: k.clientTLS(), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	world.Must(k.t, response.Body.Close())
	return response.StatusCode
}
