//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const viewerToken, adminToken, metricsToken = "viewer-0123456789abcdef", "admin-0123456789abcdef", "metrics-0123456789abcdef"

// secured is the four binaries, each with TLS, tokens and a client CA.
type secured struct {
	t         *testing.T
	ca        *world.CA
	dir       string
	processes map[string]*world.Process
}

func secure(t *testing.T, link string) *secured {
	t.Helper()
	t.Parallel()
	s := &secured{t: t, ca: world.NewCA(t), dir: t.TempDir(), processes: map[string]*world.Process{}}
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2")
	cert, key := s.ca.Issue("pawl")
	config := fmt.Sprintf(`repositories: [%q]
bus: {url: %q}
api:
  tls: {certFile: %q, keyFile: %q, clientCAFile: %q}
  tokens: [{name: everyone, role: viewer, token: {file: viewer}}, {name: on-call, role: admin, token: %s}]
  metricsToken: %s
  clients: [{name: pawl, role: notifier}, {name: "ci-*", role: admin}, {name: wall, role: viewer}]
services:
  %s
`, world.NewRemote(t, world.Shop(charts.URL)).Address, world.NewNATS(t), cert, key, s.ca.File, adminToken, metricsToken, link)
	for _, service := range [][2]string{{"scanner", "scanner"}, {"policy-engine", "policyEngine"}, {"git-committer", "gitCommitter"}, {"notifier", ""}} {
		world.Files{"config.yaml": config, "viewer": viewerToken + "\n"}.Write(t, s.dir)
		s.processes[service[0]] = world.Start(t, world.Env(t.TempDir()), filepath.Join(bin, "pawl-"+service[0]),
			"--config", filepath.Join(s.dir, "config.yaml"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
		config += fmt.Sprintf("  %s: %q\n", service[1], s.processes[service[0]].Address(t, "api"))
	}
	return s
}

func (s *secured) front() string { return s.processes["notifier"].Address(s.t, "api") }

// tlsAs has a certificate from that CA, unless name is "".
func (s *secured) tlsAs(ca *world.CA, name string) *tls.Config {
	pem, err := os.ReadFile(s.ca.File)
	world.Must(s.t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(pem)
	if name != "" {
		certificate, err := tls.LoadX509KeyPair(ca.Issue(name))
		world.Must(s.t, err)
		config.Certificates = []tls.Certificate{certificate}
	}
	return config
}

// allMethods takes them from the proto, so that a new one is tested too.
func allMethods() []string {
	methods := []string{
		"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch", "/grpc.health.v1.Health/List",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("pawl.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for service, n := file.Services().Get(i), 0; n < service.Methods().Len(); n++ {
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(n).Name()))
			}
		}
		return true
	})
	return methods
}

// call sends an empty request, and waits for the first reply.
func call(t *testing.T, conn *grpc.ClientConn, method, token string) codes.Code {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		_ = stream.SendMsg(&emptypb.Empty{})
		_ = stream.CloseSend() // a failure shows in the reply
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	return status.Code(err)
}

func TestEveryCallRefusesAMissingWrongOrWeakCredential(t *testing.T) {
	s := secure(t, "token: notifier-0123456789abcdef")
	writes := regexp.MustCompile(`/(Scan|Suspend|Resume|Approve|Rollback|Test\w*)$`)
	served := map[string]string{"scanner": "Scanner", "policy-engine": "Policy", "git-committer": "Committer", "notifier": ""}
	for _, c := range []struct {
		name, token string
		tls         *tls.Config
		read, write codes.Code
	}{
		{"nothing", "", s.tlsAs(nil, ""), codes.Unauthenticated, codes.Unauthenticated},
		{"a wrong token", adminToken + "x", s.tlsAs(s.ca, "ci-1"), codes.Unauthenticated, codes.Unauthenticated},
		{"a certificate with no role", "", s.tlsAs(s.ca, "stranger"), codes.Unauthenticated, codes.Unauthenticated},
		{"another CA's certificate", "", s.tlsAs(world.NewCA(t), "ci-1"), codes.Unavailable, codes.Unavailable},
		{"the token for metrics", metricsToken, s.tlsAs(nil, ""), codes.PermissionDenied, codes.PermissionDenied},
		{"a viewer's token", viewerToken, s.tlsAs(nil, ""), codes.OK, codes.PermissionDenied},
		{"a viewer's certificate", "", s.tlsAs(s.ca, "wall"), codes.OK, codes.PermissionDenied},
		{"an admin's token", adminToken, s.tlsAs(nil, ""), codes.OK, codes.OK},
		{"an admin's certificate", "", s.tlsAs(s.ca, "ci-1"), codes.OK, codes.OK},
	} {
		for service, process := range s.processes {
			conn, err := grpc.NewClient(process.Address(t, "api"), grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(c.tls)))
			world.Must(t, err)
			for _, method := range allMethods() {
				if strings.HasPrefix(method, "/pawl.") && !strings.HasPrefix(method, "/pawl.v1."+served[service]) {
					continue
				}
				want := map[bool]codes.Code{false: c.read, true: c.write}[writes.MatchString(method)]
				got := call(t, conn, method, c.token)
				// A call that is let in may still be refused for being empty.
				if !slices.Contains([]codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.Unavailable, codes.Unimplemented}, got) {
					got = codes.OK
				}
				if got != want {
					t.Errorf("%s at the %s with %s: %s, want %s", method, service, c.name, got, want)
				}
			}
			world.Must(t, conn.Close())
		}
	}
}

func TestEveryRouteRefusesAMissingOrWrongCredential(t *testing.T) {
	s := secure(t, "")
	get := func(config *tls.Config, service, login, path string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+login+s.processes[service].Address(t, "http")+path, nil)
		world.Must(t, err)
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Do(request)
		world.Must(t, err)
		world.Must(t, response.Body.Close())
		return response.StatusCode
	}
	anonymous := s.tlsAs(nil, "")
	for service := range s.processes {
		for _, path := range []string{"/", "/releases/web/shop", "/schedule", "/history", "/system", "/live", "/assets/live.js", "/metrics", "/hooks/x", "/alerts/x", "/healthz/../", "/no-such-page"} {
			for _, login := range []string{"", "everyone@", "everyone:wrong@"} {
				if got := get(anonymous, service, login, path); got != http.StatusUnauthorized {
					t.Errorf("%s at the %s as %q: %d", path, service, login, got)
				}
			}
			if got, want := get(anonymous, service, ":"+metricsToken+"@", path), map[bool]int{false: http.StatusForbidden, true: http.StatusOK}[path == "/metrics"]; got != want {
				t.Errorf("%s at the %s with the token for metrics: %d", path, service, got)
			}
		}
		if got := get(anonymous, service, "", "/healthz"); got != http.StatusOK {
			t.Errorf("/healthz at the %s: %d", service, got)
		}
	}
	if token, certificate := get(anonymous, "notifier", "any:"+viewerToken+"@", "/"), get(s.tlsAs(s.ca, "wall"), "notifier", "", "/"); token != http.StatusOK || certificate != http.StatusOK {
		t.Errorf("the dashboard gives a token %d, and a certificate %d", token, certificate)
	}
	world.Files{"viewer": "rotated-0123456789abcdef"}.Write(t, s.dir)
	if before, after := get(anonymous, "notifier", ":"+viewerToken+"@", "/"), get(anonymous, "notifier", ":rotated-0123456789abcdef@", "/"); before != http.StatusUnauthorized || after != http.StatusOK {
		t.Errorf("after a rotation the old token gets %d, and the new %d", before, after)
	}
}

func TestTheCommandWithCredentials(t *testing.T) {
	s := secure(t, "")
	cert, key := s.ca.Issue("ci-1")
	world.Files{"admin": adminToken}.Write(t, s.dir)
	trusting := func(args ...string) []string { return append(args, "--ca-file", s.ca.File) }
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"status"}, 1, "hung up; if it has TLS"},
		{[]string{"status", "--ca-file", world.NewCA(t).File}, 1, "signed by unknown authority"},
		{trusting("status"), 1, "refuses the call: a token is needed"},
		{trusting("status", "--token-file", "absent"), 2, "reading the token"},
		{trusting("plan", "--token-file", "viewer"), 0, "2 pins: 2 current"},
		{trusting("suspend", "--token-file", "viewer"), 1, "Suspend needs the role admin, and everyone is a viewer"},
		{trusting("suspend", "--token-file", "admin", "--by", "root"), 0, "root (as on-call) suspended everything"},
		{trusting("resume", "--cert-file", cert, "--key-file", key, "--by", "ci-1"), 0, "ci-1 resumed everything"},
		{trusting("watch", "--token-file", "viewer", "--deadline", "1s"), 1, "had not ended after 1s"},
	} {
		got := world.Run(t, s.dir, filepath.Join(bin, "pawl"), append(c.args, "--server", s.front())...)
		if got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.says) {
			t.Errorf("pawl %s: %+v, want %d and %q", c.args, got, c.code, c.says)
		}
	}
}

func TestGrpcurlReachesAllFourServices(t *testing.T) {
	if _, err := exec.LookPath("grpcurl"); err != nil {
		t.Skip("grpcurl is not installed")
	}
	s := secure(t, "token: notifier-0123456789abcdef")
	grpcurl := func(data string, args ...string) string {
		got := world.Run(t, s.dir, "grpcurl", append([]string{"-cacert", s.ca.File, "-H", "authorization: Bearer " + adminToken, "-d", data, s.front()}, args...)...)
		if got.Code != 0 {
			t.Fatalf("grpcurl %s: %+v", args, got)
		}
		return got.Stdout
	}
	id := regexp.MustCompile(`"id": "(\w+)"`).FindStringSubmatch(grpcurl("{}", "pawl.v1.ScannerService/Scan"))[1]
	for method, want := range map[string]string{
		"ScannerService/ListReleases": `"chart": "shop"`, "PolicyService/ListDecisions": "STATE_CURRENT", "CommitterService/GetOutcome": "{}", "NotifierService/ListEvents": "{}",
	} {
		service := "pawl.v1." + path.Dir(method)
		if got := grpcurl(fmt.Sprintf(`{"repositoryId": %q}`, id), "pawl.v1."+method); !strings.Contains(got, want) || !strings.Contains(grpcurl("", "list"), service) {
			t.Errorf("%s is not listed, or gives %s", method, got)
		}
		if got := grpcurl(fmt.Sprintf(`{"service": %q}`, service), "grpc.health.v1.Health/Check"); !strings.Contains(got, `"SERVING"`) {
			t.Errorf("the health of %s is %s", service, got)
		}
	}
	s.processes["scanner"].Kill()
	if got := grpcurl(`{"service": "pawl.v1.ScannerService"}`, "grpc.health.v1.Health/Check"); !strings.Contains(got, "NOT_SERVING") {
		t.Errorf("a dead scanner's health is %s", got)
	}
}
