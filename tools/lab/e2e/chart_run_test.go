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

// charted is what the chart renders, running in the test world.
type charted struct {
	*node
	front  *pod
	charts *world.Charts
	remote *world.Remote
	slack  *world.Slack
}

// newCharted has not started yet.
func newCharted(t *testing.T, front, values string) *charted {
	t.Helper()
	c := &charted{charts: world.NewCharts(t), slack: world.NewSlack(t)}
	c.charts.Publish("shop", "1.4.2")
	c.remote = world.NewRemote(t, world.Shop(c.charts.URL))
	c.remote.Intercept(world.RequireLogin("git", "for-git"))
	r := render(t, fmt.Sprintf("repositories: [{url: %q, secret: fleet-git}]\nconfig: {interval: 1h, slack: {webhook: {file: /secrets/slack/webhook}}}", c.remote.Address), values)
	r.supply("fleet-git", world.Files{"password": "for-git"})
	r.supply("slack", world.Files{"webhook": c.slack.Webhook})
	c.node = newNode(t, r)
	c.front = c.pods[front]
	return c
}

func (c *charted) pawl(args ...string) string {
	c.t.Helper()
	secrets := filepath.Join(c.front.root, "secrets")
	return succeeded(c.t, world.Run(c.t, secrets, filepath.Join(bin, "pawl"), append(args, "--server=127.0.0.1:"+c.front.ports["grpc"], "--deadline=1m",
		"--token-file=pawl-api/admin", "--ca-file="+c.front.Spec.ServiceAccountName+"-tls/ca.crt")...))
}

func (c *charted) expectUpdate(version string) {
	c.t.Helper()
	c.charts.Publish("shop", version)
	c.pawl("scan")
	world.Await(c.t, version+" is announced", func() bool { return strings.Contains(strings.Join(c.slack.Messages(), ""), "→ "+version) })
	if file := c.remote.File("clusters/prod/shop.yaml"); !strings.Contains(file, version) {
		c.t.Errorf("prod has:\n%s", file)
	}
}

// exercise uses each part of the bus, and each port.
func (c *charted) exercise() {
	c.t.Helper()
	c.expectUpdate("1.4.8")
	for _, command := range []string{"suspend --reason=test", "resume", "diff shop --cluster=prod --to=1.4.2", "explain shop", "history", "watch --since=1h --count=1"} {
		c.pawl(strings.Fields(command)...)
	}
	world.Await(c.t, "every message is acknowledged", func() bool { return strings.Contains(c.pawl("status"), "slack: 0 messages waiting") })
	dashboard := c.front.url("http", "/")
	metrics := c.secret("pawl-metrics", "token")
	if viewer, scraper := c.get(dashboard, c.secret("pawl-api", "viewer")), c.get(dashboard, metrics); viewer != http.StatusOK || scraper != http.StatusForbidden {
		c.t.Errorf("the dashboard gives a viewer %d, and the metrics token %d", viewer, scraper)
	}
	c.expectMetrics()
	for _, p := range c.pods {
		if violation := regexp.MustCompile(`.*Violation.*`).FindString(p.process.Log()); violation != "" {
			c.t.Errorf("%s: %s", p.Name, violation)
		}
	}
}

func (n *node) expectMetrics() {
	n.t.Helper()
	for _, p := range n.pods {
		if address := p.url("http", "/metrics"); p.ports["http"] != "" {
			if with, without := n.get(address, n.secret("pawl-metrics", "token")), n.get(address, ""); with != http.StatusOK || without != http.StatusUnauthorized {
				n.t.Errorf("the metrics of %s give %d with the token, and %d without", p.Name, with, without)
			}
		}
	}
}

func (c *charted) logIn(server, user, password string) (*nats.Conn, error) {
	conn, err := nats.Connect("tls://127.0.0.1:"+c.pods[server].ports["client"], nats.UserInfo(user, password), nats.Secure(c.trust()),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err == nil {
		c.t.Cleanup(conn.Close)
	}
	return conn, err
}

func (c *charted) expectRefusals() {
	for user, subjects := range map[string][]string{
		"scanner":       {"$KV.pawl_state.controls.all", "$KV.pawl_state.round.a", "pawl.jobs.write.a", "pawl.events.committed.a", "$JS.API.STREAM.DELETE.KV_pawl_state"},
		"policy-engine": {"$KV.pawl_state.inventory.a", "$KV.pawl_state.outcome.a", "$KV.pawl_state.store.self", "$KV.pawl_leases.write.a", "$JS.API.STREAM.PURGE.KV_pawl_state", "$JS.API.CONSUMER.MSG.NEXT.PAWL_JOBS.write"},
		"git-committer": {"$KV.pawl_state.round.a", "$KV.pawl_verdicts.a", "pawl.events.control.a", "$JS.API.STREAM.UPDATE.PAWL_JOBS"},
		"notifier":      {"$KV.pawl_state.controls.all", "$KV.pawl_state.trouble.write.a", "$KV.pawl_blobs.a.0", "pawl.jobs.write.a", "$JS.API.STREAM.CREATE.PAWL_EVENTS"},
		"agent-prod":    {"pawl.observations.staging", "$JS.API.STREAM.INFO.KV_pawl_state"},
	} {
		conn, err := c.logIn("pawl-nats-0", user, c.secret("pawl-bus-"+user, "password"))
		world.Must(c.t, err)
		expect := func(subject string, err error) {
			world.Must(c.t, errors.Join(err, conn.Flush()))
			if last := conn.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), subject) {
				c.t.Errorf("%s may use %s", user, subject)
			}
		}
		for _, subject := range subjects {
			expect(subject, conn.Publish(subject, nil))
		}
		_, err = conn.SubscribeSync("pawl.replies.*.>")
		expect("pawl.replies.*.>", err)
	}
	if _, err := c.logIn("pawl-nats-0", "", ""); !errors.Is(err, nats.ErrAuthorization) {
		c.t.Errorf("with no login: %v", err)
	}
}

// rotateBusPassword has the servers learn of it first, so that the service is refused for a while.
func (c *charted) rotateBusPassword(service string) {
	const password = `a "new" $one \ {at last}`
	c.supply("pawl-bus-"+service, world.Files{"password": password + "\n"})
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
	world.Await(c.t, service+" is not ready", func() bool { return c.get(client.url("http", "/readyz"), "") == http.StatusServiceUnavailable })
	c.mount(client)
	world.Await(c.t, service+" is ready", func() bool { return c.get(client.url("http", "/readyz"), "") == http.StatusOK })
}

// rotateBusCertificate borrows another that is good for loopback.
func (c *charted) rotateBusCertificate(server string) {
	world.Files{"tls.crt": c.secret("pawl-scanner-tls", "tls.crt"), "tls.key": c.secret("pawl-scanner-tls", "tls.key")}.Write(c.t, c.pods[server].root+"/etc/nats/tls")
	world.Await(c.t, server+" shows the new certificate", func() bool {
		conn, err := c.logIn(server, "admin", c.secret("pawl-bus-admin", "password"))
		if err != nil {
			return false
		}
		defer conn.Close()
		state, err := conn.TLSConnectionState()
		return err == nil && state.PeerCertificates[0].Subject.CommonName == "pawl-scanner.pawl.svc"
	})
}

func (kube home) testChartedServices(t *testing.T) {
	world.BuildNATS(t, bin)
	c := newCharted(t, "pawl-notifier", "config: {clusters: [{name: prod, agent: true}]}")
	c.run()

	succeeded(t, helm(t, "install pawl --kubeconfig="+kube.Admin(), agentValues))
	t.Cleanup(func() { kube.uninstall(t) })
	agent := render(t, agentValues, "agent: {url: 'tls://127.0.0.1:"+c.pods["pawl-nats-1"].ports["client"]+"'}")
	agent.supply("hub", world.Files{"password": c.secret("pawl-bus-agent-prod", "password"), "ca.crt": c.secret("pawl-nats-tls", "ca.crt")})
	// The path of a pod's token is fixed, so it is handed over in a kubeconfig.
	newNode(t, agent).run("--kubeconfig", kube.As("pawl-agent")).expectMetrics()
	world.Await(t, "the agent has reported", func() bool { return regexp.MustCompile(`prod +agent +v1.* ok\n`).MatchString(c.pawl("status")) })

	c.exercise()
	c.expectRefusals()
	c.rotateBusPassword("git-committer")
	c.rotateBusCertificate("pawl-nats-2")
	c.expectUpdate("1.4.9")
}

func TestTheChartsOnePod(t *testing.T) {
	c := newCharted(t, "pawl-single-0", "mode: single")
	c.run()
	c.exercise()
}

func TestTheChartOnAnExistingNATS(t *testing.T) {
	ca := world.NewCA(t)
	address := world.FreeAddresses(t, 1)[0]
	c := newCharted(t, "pawl-notifier", fmt.Sprintf("networkPolicy: {enabled: false}\nnats: {existing: {url: 'tls://%s', replicas: 1, login: certificate, caSecret: nats-ca}}", address))
	certFile, keyFile := ca.Issue("nats")
	dir := filepath.Dir(ca.File)
	users := ""
	for file, permissions := range c.configMaps["pawl-nats-permissions"].Data {
		service := strings.TrimSuffix(file, ".json")
		ca.Issue(service)
		issued := world.ReadFiles(t, dir)
		c.supply("pawl-bus-"+service, world.Files{"tls.crt": issued[service+".crt"], "tls.key": issued[service+".key"]})
		c.supply("nats-ca", world.Files{"ca.crt": issued["ca.crt"]})
		users += fmt.Sprintf("{user: \"CN=%s\", permissions: %s}\n", service, permissions)
	}
	world.Files{"nats.conf": fmt.Sprintf("listen: %q\njetstream {store_dir: %q}\ntls {cert_file: %q, key_file: %q, ca_file: %q, verify_and_map: true}\nauthorization {users: [%s]}\n",
		address, t.TempDir(), certFile, keyFile, ca.File, users)}.Write(t, dir)
	world.BuildNATS(t, bin)
	world.Start(t, nil, filepath.Join(bin, "nats-server"), "--config", filepath.Join(dir, "nats.conf"))
	c.run()
	c.exercise()
}
