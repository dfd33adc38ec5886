//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// chartInstallation runs the pods that the chart renders, with fakes of a chart repository, a git host and Slack.
type chartInstallation struct {
	*fakeKubelet
	// apiPod is the pod that serves the API and the dashboard.
	apiPod *pod
	charts *world.Charts
	remote *world.Remote
	slack  *world.Slack
}

// newChartInstallation renders the chart with values. The pods do not start until run is called.
func newChartInstallation(t *testing.T, apiPodName, values string) *chartInstallation {
	t.Helper()
	c := &chartInstallation{charts: world.NewCharts(t), slack: world.NewSlack(t)}
	c.charts.Publish("shop", "1.4.2")
	c.remote = world.NewRemote(t, world.Shop(c.charts.URL))
	c.remote.Intercept(world.RequireLogin("git", "for-git"))
	fleetValues := fmt.Sprintf("repositories: [{url: %q, secret: fleet-git}]\n"+
		"config: {interval: 1h, slack: {webhook: {file: /secrets/slack/webhook}}}", c.remote.Address)
	m := render(t, fleetValues, values)
	m.addSecret("fleet-git", world.Files{"password": "for-git"})
	m.addSecret("slack", world.Files{"webhook": c.slack.Webhook})
	c.fakeKubelet = newFakeKubelet(t, m)
	c.apiPod = c.pods[apiPodName]
	return c
}

// pawl runs a command with the admin token and returns its standard output. The command must succeed.
func (c *chartInstallation) pawl(args ...string) string {
	c.t.Helper()
	secrets := filepath.Join(c.apiPod.root, "secrets")
	args = append(args,
		"--server=127.0.0.1:"+c.apiPod.ports["grpc"],
		"--deadline=1m",
		"--token-file=pawl-api/admin",
		"--ca-file="+c.apiPod.Spec.ServiceAccountName+"-tls/ca.crt",
	)
	return mustSucceed(c.t, runPawl(c.t, secrets, args...))
}

func (c *chartInstallation) expectUpdate(version string) {
	c.t.Helper()
	c.charts.Publish("shop", version)
	c.pawl("scan")
	world.Await(c.t, version+" is announced", func() bool {
		return strings.Contains(strings.Join(c.slack.Messages(), ""), "→ "+version)
	})
	if file := c.remote.File("clusters/prod/shop.yaml"); !strings.Contains(file, version) {
		c.t.Errorf("prod has:\n%s", file)
	}
}

// exercise uses each part of the bus and each port, and checks that NATS denied the services nothing.
func (c *chartInstallation) exercise() {
	c.t.Helper()
	c.expectUpdate("1.4.8")
	for _, command := range []string{
		"suspend --reason=test",
		"resume",
		"diff shop --cluster=prod --to=1.4.2",
		"explain shop",
		"history",
		"watch --since=1h --count=1",
	} {
		c.pawl(strings.Fields(command)...)
	}
	world.Await(c.t, "every message is acknowledged", func() bool {
		return strings.Contains(c.pawl("status"), "slack: 0 messages waiting")
	})
	dashboard := c.apiPod.url("http", "/")
	viewer := c.getStatus(dashboard, c.secretValue("pawl-api", "viewer"))
	scraper := c.getStatus(dashboard, c.secretValue("pawl-metrics", "token"))
	if viewer != http.StatusOK || scraper != http.StatusForbidden {
		c.t.Errorf("the dashboard gives a viewer %d, and the metrics token %d", viewer, scraper)
	}
	c.expectMetrics()
	for _, p := range c.pods {
		if violation := regexp.MustCompile(`.*Violation.*`).FindString(p.process.Log()); violation != "" {
			c.t.Errorf("%s: %s", p.Name, violation)
		}
	}
}

// expectMetrics checks that each of Pawl's pods serves its metrics, and only with the metrics token.
func (k *fakeKubelet) expectMetrics() {
	k.t.Helper()
	for _, p := range k.pods {
		if p.ports["http"] == "" {
			continue
		}
		address := p.url("http", "/metrics")
		with := k.getStatus(address, k.secretValue("pawl-metrics", "token"))
		without := k.getStatus(address, "")
		if with != http.StatusOK || without != http.StatusUnauthorized {
			k.t.Errorf("the metrics of %s give %d with the token, and %d without", p.Name, with, without)
		}
	}
}

// logIn connects to the NATS server in the pod named server.
func (c *chartInstallation) logIn(server, user, password string) (*nats.Conn, error) {
	conn, err := nats.Connect("tls://127.0.0.1:"+c.pods[server].ports["client"],
		nats.UserInfo(user, password),
		nats.Secure(c.clientTLS()),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err == nil {
		c.t.Cleanup(conn.Close)
	}
	return conn, err
}

// forbiddenSubjects has, for each NATS user, examples of subjects that the user must not publish to.
var forbiddenSubjects = map[string][]string{
	"scanner": {
		"$KV.pawl_state.controls.all", "$KV.pawl_state.round.a", "pawl.jobs.write.a", "pawl.events.committed.a",
		"$JS.API.STREAM.DELETE.KV_pawl_state",
	},
	"policy-engine": {
		"$KV.pawl_state.inventory.a", "$KV.pawl_state.outcome.a", "$KV.pawl_state.store.self",
		"$KV.pawl_leases.write.a", "$JS.API.STREAM.PURGE.KV_pawl_state", "$JS.API.CONSUMER.MSG.NEXT.PAWL_JOBS.write",
	},
	"git-committer": {
		"$KV.pawl_state.round.a", "$KV.pawl_verdicts.a", "pawl.events.control.a", "$JS.API.STREAM.UPDATE.PAWL_JOBS",
	},
	"notifier": {
		"$KV.pawl_state.controls.all", "$KV.pawl_state.trouble.write.a", "$KV.pawl_blobs.a.0", "pawl.jobs.write.a",
		"$JS.API.STREAM.CREATE.PAWL_EVENTS",
	},
	"agent-prod": {"pawl.observations.staging", "$JS.API.STREAM.INFO.KV_pawl_state"},
}

// expectBusDenials checks that NATS denies each user its forbiddenSubjects and the other users' replies, and that
// NATS refuses a client with no login.
func (c *chartInstallation) expectBusDenials() {
	for user, subjects := range forbiddenSubjects {
		conn, err := c.logIn("pawl-nats-0", user, c.secretValue("pawl-bus-"+user, "password"))
		world.Must(c.t, err)
		expectDenied := func(subject string, err error) {
			world.Must(c.t, errors.Join(err, conn.Flush()))
			last := conn.LastError()
			if !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), subject) {
				c.t.Errorf("%s may use %s", user, subject)
			}
		}
		for _, subject := range subjects {
			expectDenied(subject, conn.Publish(subject, nil))
		}
		_, err = conn.SubscribeSync("pawl.replies.*.>")
		expectDenied("pawl.replies.*.>", err)
	}
	if _, err := c.logIn("pawl-nats-0", "", ""); !errors.Is(err, nats.ErrAuthorization) {
		c.t.Errorf("with no login: %v", err)
	}
}

// rotateBusPassword changes a service's NATS password. The servers get the new password before the service does, so
// the service is locked out for a while and must recover.
func (c *chartInstallation) rotateBusPassword(service string) {
	const password = `a "new" $one \ {at last}`
	c.addSecret("pawl-bus-"+service, world.Files{"password": password + "\n"})
	servers := []string{"pawl-nats-0", "pawl-nats-1", "pawl-nats-2"}
	client := c.pods["pawl-"+service]
	for _, server := range servers {
		c.mount(c.pods[server])
	}
	for _, server := range servers {
		world.Await(c.t, server+" takes the new password", func() bool {
			_, err := c.logIn(server, service, password)
			return err == nil
		})
	}
	world.Await(c.t, service+" is not ready", func() bool {
		return c.getStatus(client.url("http", "/readyz"), "") == http.StatusServiceUnavailable
	})
	c.mount(client)
	world.Await(c.t, service+" is ready", func() bool {
		return c.getStatus(client.url("http", "/readyz"), "") == http.StatusOK
	})
}

// rotateBusCertificate replaces a NATS server's certificate with the scanner's, which is valid for loopback too.
func (c *chartInstallation) rotateBusCertificate(server string) {
	world.Files{
		"tls.crt": c.secretValue("pawl-scanner-tls", "tls.crt"),
		"tls.key": c.secretValue("pawl-scanner-tls", "tls.key"),
	}.Write(c.t, c.pods[server].root+"/etc/nats/tls")
	world.Await(c.t, server+" shows the new certificate", func() bool {
		conn, err := c.logIn(server, "admin", c.secretValue("pawl-bus-admin", "password"))
		if err != nil {
			return false
		}
		defer conn.Close()
		state, err := conn.TLSConnectionState()
		return err == nil && state.PeerCertificates[0].Subject.CommonName == "pawl-scanner.pawl.svc"
	})
}

func (kube installCluster) testServicesAndAgent(t *testing.T) {
	world.BuildNATS(t, binDir)
	c := newChartInstallation(t, "pawl-notifier", "config: {clusters: [{name: prod, agent: true}]}")
	c.run()

	mustSucceed(t, helm(t, "install pawl --kubeconfig="+kube.AdminKubeconfig(), agentValues))
	t.Cleanup(func() { kube.uninstall(t) })
	agent := render(t, agentValues, "agent: {url: 'tls://127.0.0.1:"+c.pods["pawl-nats-1"].ports["client"]+"'}")
	agent.addSecret("hub", world.Files{
		"password": c.secretValue("pawl-bus-agent-prod", "password"),
		"ca.crt":   c.secretValue("pawl-nats-tls", "ca.crt"),
	})
	// A pod reads its service account's token from a fixed path, so here the agent gets the token in a kubeconfig.
	agentKubelet := newFakeKubelet(t, agent)
	agentKubelet.run("--kubeconfig", kube.AccountKubeconfig("pawl-agent"))
	agentKubelet.expectMetrics()
	world.Await(t, "the agent has reported", func() bool {
		return matches(`prod +agent +v1.* ok\n`, c.pawl("status"))
	})

	c.exercise()
	c.expectBusDenials()
	c.rotateBusPassword("git-committer")
	c.rotateBusCertificate("pawl-nats-2")
	c.expectUpdate("1.4.9")
}

func TestTheChartInSingleMode(t *testing.T) {
	c := newChartInstallation(t, "pawl-single-0", "mode: single")
	c.run()
	c.exercise()
}

func TestTheChartOnAnExistingNATS(t *testing.T) {
	ca := world.NewCA(t)
	address := world.FreeAddresses(t, 1)[0]
	values := fmt.Sprintf("networkPolicy: {enabled: false}\n"+
		"nats: {existing: {url: 'tls://%s', replicas: 1, login: certificate, caSecret: nats-ca}}", address)
	c := newChartInstallation(t, "pawl-notifier", values)
	certFile, keyFile := ca.Issue("nats")
	dir := filepath.Dir(ca.File)
	users := ""
	for file, permissions := range c.configMaps["pawl-nats-permissions"].Data {
		service := strings.TrimSuffix(file, ".json")
		ca.Issue(service)
		issued := world.ReadFiles(t, dir)
		c.addSecret("pawl-bus-"+service, world.Files{
			"tls.crt": issued[service+".crt"],
			"tls.key": issued[service+".key"],
		})
		c.addSecret("nats-ca", world.Files{"ca.crt": issued["ca.crt"]})
		users += fmt.Sprintf("{user: \"CN=%s\", permissions: %s}\n", service, permissions)
	}
	natsConfig := fmt.Sprintf(`listen: %q
jetstream {store_dir: %q}
tls {cert_file: %q, key_file: %q, ca_file: %q, verify_and_map: true}
authorization {users: [%s]}
`, address, t.TempDir(), certFile, keyFile, ca.File, users)
	world.Files{"nats.conf": natsConfig}.Write(t, dir)
	world.BuildNATS(t, binDir)
	world.Start(t, nil, filepath.Join(binDir, "nats-server"), "--config", filepath.Join(dir, "nats.conf"))
	c.run()
	c.exercise()
}
