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
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// node stands in for a kubelet. It runs rendered pods as processes, with their paths moved into a
// folder each and their ports to loopback. Of a Deployment it runs one pod, which has its name.
type node struct {
	*rendered
	t    *testing.T
	pods map[string]*pod
}

type pod struct {
	corev1.PodTemplateSpec
	root string
	// ports has its own on loopback, by the name and by the number that the container gives each.
	ports   map[string]string
	process *world.Process
}

func newNode(t *testing.T, r *rendered) *node {
	t.Helper()
	n := &node{rendered: r, t: t, pods: map[string]*pod{}}
	for name, workload := range r.workloads {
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
				_, own, _ := strings.Cut(world.FreeAddresses(t, 1)[0], ":")
				p.ports[port.Name], p.ports[fmt.Sprint(port.ContainerPort)] = own, own
			}
			p.Name, n.pods[name] = name, p
		}
	}
	return n
}

var (
	mountedPath    = regexp.MustCompile(`(^|[\s"=>])(/(?:etc/nats|etc/pawl|secrets|configmaps|data)\b|/tmp$)`)
	ownAddress     = regexp.MustCompile(`(=|"0\.0\.0\.0):(\d+)`)
	serviceAddress = regexp.MustCompile(`(?:([\w-]+)\.)?([\w-]+)\.pawl\.svc:(\d+)`)
)

func (n *node) localize(p *pod, text string) string {
	text = mountedPath.ReplaceAllString(text, "${1}"+p.root+"$2")
	text = ownAddress.ReplaceAllStringFunc(text, func(found string) string {
		before, port, _ := strings.Cut(found, ":")
		return before[:1] + "127.0.0.1:" + p.ports[port]
	})
	return serviceAddress.ReplaceAllStringFunc(text, func(address string) string { return n.resolve(p, address) })
}

// resolve goes through the Service. It checks what loopback would hide: the network policies, and the certificate's names.
func (n *node) resolve(from *pod, address string) string {
	parts := serviceAddress.FindStringSubmatch(address)
	service := n.services[parts[2]].Spec
	i := slices.IndexFunc(service.Ports, func(port corev1.ServicePort) bool { return fmt.Sprint(port.Port) == parts[3] })
	for _, to := range n.pods {
		if i < 0 || !labels.SelectorFromSet(service.Selector).Matches(labels.Set(to.Labels)) || parts[1] != "" && parts[1] != to.Name {
			continue
		}
		if port, _ := strconv.Atoi(parts[3]); !n.mayReach(from.Labels, to.Labels, port) {
			n.t.Errorf("the network policies keep %s from %s", from.Name, address)
		}
		host, _, _ := strings.Cut(address, ":")
		certificate, err := tls.X509KeyPair([]byte(n.secret(to.Spec.ServiceAccountName+"-tls", "tls.crt")), []byte(n.secret(to.Spec.ServiceAccountName+"-tls", "tls.key")))
		world.Must(n.t, err)
		world.Must(n.t, certificate.Leaf.VerifyHostname(host))
		return "localhost:" + to.ports[service.Ports[i].TargetPort.String()]
	}
	n.t.Fatalf("%s leads to no pod", address)
	return ""
}

// mayReach reads the network policies for two pods of one namespace, given by their labels.
func (r *rendered) mayReach(from, to labels.Set, port int) bool {
	selects := func(selector *metav1.LabelSelector, pod labels.Set) bool {
		return selector == nil || labels.SelectorFromSet(selector.MatchLabels).Matches(pod)
	}
	admits := func(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort, other labels.Set) bool {
		return (len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntValue() == port })) &&
			(len(peers) == 0 || slices.ContainsFunc(peers, func(p networkingv1.NetworkPolicyPeer) bool {
				return p.IPBlock == nil && selects(p.PodSelector, other) && selects(p.NamespaceSelector, labels.Set{corev1.LabelMetadataName: "pawl"})
			}))
	}
	for _, policy := range r.policies {
		spec := policy.Spec
		if selects(&spec.PodSelector, from) && !slices.ContainsFunc(spec.Egress, func(e networkingv1.NetworkPolicyEgressRule) bool { return admits(e.To, e.Ports, to) }) ||
			selects(&spec.PodSelector, to) && !slices.ContainsFunc(spec.Ingress, func(i networkingv1.NetworkPolicyIngressRule) bool { return admits(i.From, i.Ports, from) }) {
			return false
		}
	}
	return true
}

// mount writes a pod's volumes as they are now.
func (n *node) mount(p *pod) {
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		files := world.Files{}
		switch i := slices.IndexFunc(p.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }); {
		case i < 0 || p.Spec.Volumes[i].EmptyDir != nil:
			world.Must(n.t, os.MkdirAll(p.root+mount.MountPath, 0o750))
			continue
		case p.Spec.Volumes[i].ConfigMap != nil:
			for key, content := range n.configMaps[p.Spec.Volumes[i].ConfigMap.Name].Data {
				files[key] = n.localize(p, content)
			}
		default:
			for key, content := range n.secrets[p.Spec.Volumes[i].Secret.SecretName].Data {
				files[key] = string(content)
			}
		}
		if len(files) == 0 {
			n.t.Fatalf("nothing has made what %s mounts at %s", p.Name, mount.MountPath)
		}
		// A file is replaced at one stroke, as the kubelet does it.
		files.Write(n.t, filepath.Join(p.root, "next"))
		world.Must(n.t, os.MkdirAll(p.root+mount.MountPath, 0o750))
		for key := range files {
			world.Must(n.t, os.Rename(filepath.Join(p.root, "next", key), filepath.Join(p.root, mount.MountPath, key)))
		}
	}
}

// run starts every pod, with any further arguments, and returns once all their probes pass.
func (n *node) run(more ...string) *node {
	for _, p := range n.pods {
		n.mount(p)
		// There is no PATH, as Pawl's images have no other program, not even git.
		container := p.Spec.Containers[0]
		env := []string{}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "metadata.name" {
				variable.Value = p.Name
			}
			env = append(env, variable.Name+"="+n.localize(p, strings.ReplaceAll(variable.Value, "$(POD_NAME)", p.Name)))
		}
		// An image of ko's starts the program that it is named after.
		program, _, _ := strings.Cut(path.Base(container.Image), ":")
		program = filepath.Join(bin, program)
		args := slices.Concat(container.Command, container.Args)
		for i := range args {
			args[i] = n.localize(p, args[i])
		}
		if container.Command != nil {
			program = args[0]
			args = args[1:]
			env = append(env, "PATH="+bin+":"+os.Getenv("PATH"))
		}
		p.process = world.Start(n.t, env, program, append(args, more...)...)
		p.process.LogOnFailure(n.t, p.Name)
	}
	for _, p := range n.pods {
		container := p.Spec.Containers[0]
		for _, probe := range []*corev1.HTTPGetAction{container.StartupProbe.HTTPGet, container.LivenessProbe.HTTPGet, container.ReadinessProbe.HTTPGet} {
			address := strings.Replace(p.url(probe.Port.String(), probe.Path), "https", map[corev1.URIScheme]string{"": "http", "HTTPS": "https"}[probe.Scheme], 1)
			world.Await(n.t, p.Name+" passes "+probe.Path, func() bool { return p.process.HasEnded() || n.get(address, "") == http.StatusOK })
			if p.process.HasEnded() {
				n.t.Fatalf("%s has ended", p.Name)
			}
		}
	}
	return n
}

func (p *pod) url(port, path string) string { return "https://127.0.0.1:" + p.ports[port] + path }

func (n *node) trust() *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(n.secret("pawl-ca", "tls.crt")))
	return &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
}

// get returns the status, or 0 if there is no answer.
func (n *node) get(address, token string) int {
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, address, nil)
	world.Must(n.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{TLSClientConfig: n.trust(), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	world.Must(n.t, response.Body.Close())
	return response.StatusCode
}
