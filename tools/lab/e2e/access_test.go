//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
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

const (
	viewerToken  = "viewer-0123456789abcdef"
	adminToken   = "admin-0123456789abcdef"
	metricsToken = "metrics-0123456789abcdef"
)

// securedServices is the four services as separate processes, each with TLS, tokens and a client CA.
type securedServices struct {
	t         *testing.T
	ca        *world.CA
	dir       string
	processes map[string]*world.Process
}

// startSecuredServices marks the test as parallel and starts the services. notifierLogin is a line for the
// configuration's services section, which want how the notifier logs in to the other services. If it is empty, the
// notifier has only its certificate.
func startSecuredServices(t *testing.T, notifierLogin string) *securedServices {
	t.Helper()
	t.Parallel()
	s := &securedServices{t: t, ca: world.NewCA(t), dir: t.TempDir(), processes: map[string]*world.Process{}}
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2")
	remote := world.NewRemote(t, world.Shop(charts.URL))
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
`, remote.Address, world.NewNATS(t), cert, key, s.ca.File, adminToken, metricsToken, notifierLogin)
	// The notifier starts last, because its configuration has the addresses of the other services.
	for _, service := range []struct{ name, configKey string }{
		{"scanner", "scanner"},
		{"policy-engine", "policyEngine"},
		{"git-committer", "gitCommitter"},
		{"notifier", ""},
	} {
		world.Files{"config.yaml": config, "viewer": viewerToken + "\n"}.Write(t, s.dir)
		process := world.Start(t, world.Env(t.TempDir()), serviceBinary(service.name),
			"--config", filepath.Join(s.dir, "config.yaml"), "--listen", anyPort, "--http", anyPort)
		s.processes[service.name] = process
		config += fmt.Sprintf("  %s: %q\n", service.configKey, process.Address(t, "api"))
	}
	return s
}

func (s *securedServices) notifierAddress() string {
	return s.processes["notifier"].Address(s.t, "api")
}

// anonymousTLS returns a client configuration that trusts the services and has no client certificate.
func (s *securedServices) anonymousTLS() *tls.Config {
	pem, err := os.ReadFile(s.ca.File)
	world.Must(s.t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(pem)
	return config
}

// tlsAs returns a client configuration that trusts the services, with a certificate that ca issued for name.
func (s *securedServices) tlsAs(ca *world.CA, name string) *tls.Config {
	certificate, err := tls.LoadX509KeyPair(ca.Issue(name))
	world.Must(s.t, err)
	config := s.anonymousTLS()
	config.Certificates = []tls.Certificate{certificate}
	return config
}

// getStatus returns the HTTP status of a GET request to a service. login is "" or the URL's "USER:PASSWORD@" part.
func (s *securedServices) getStatus(config *tls.Config, service, login, route string) int {
	url := "https://" + login + s.processes[service].Address(s.t, "http") + route
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil)
	world.Must(s.t, err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Do(request)
	world.Must(s.t, err)
	world.Must(s.t, response.Body.Close())
	return response.StatusCode
}

// allMethods returns the full name of every gRPC method. It reads Pawl's methods from the proto descriptors, so that
// a new method is tested too.
func allMethods() []string {
	methods := []string{
		"/grpc.health.v1.Health/Check",
		"/grpc.health.v1.Health/Watch",
		"/grpc.health.v1.Health/List",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("pawl.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for n := range service.Methods().Len() {
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(n).Name()))
			}
		}
		return true
	})
	return methods
}

// servedMethods returns the gRPC methods that a service serves. The notifier serves every method.
func servedMethods(service string) []string {
	served := map[string]string{"scanner": "Scanner", "policy-engine": "Policy", "git-committer": "Committer"}
	return slices.DeleteFunc(allMethods(), func(method string) bool {
		return strings.HasPrefix(method, "/pawl.") && !strings.HasPrefix(method, "/pawl.v1."+served[service])
	})
}

// callMethod sends an empty request, waits for the first reply, and returns the status code.
func callMethod(t *testing.T, conn *grpc.ClientConn, method, token string) codes.Code {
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
	s := startSecuredServices(t, "token: notifier-0123456789abcdef")
	writes := regexp.MustCompile(
		`/(Scan|Suspend|Resume|Approve|Rollback|EditCheckout|CommentOnCheck|UpdateIssue|Test\w*)$`)
	refusals := []codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.Unavailable, codes.Unimplemented}
	for _, c := range []struct {
		name, token string
		tls         *tls.Config
		read, write codes.Code
	}{
		{"nothing", "", s.anonymousTLS(), codes.Unauthenticated, codes.Unauthenticated},
		{"a wrong token", adminToken + "x", s.tlsAs(s.ca, "ci-1"), codes.Unauthenticated, codes.Unauthenticated},
		{"a certificate with no role", "", s.tlsAs(s.ca, "stranger"), codes.Unauthenticated, codes.Unauthenticated},
		{"another CA's certificate", "", s.tlsAs(world.NewCA(t), "ci-1"), codes.Unavailable, codes.Unavailable},
		{"the token for metrics", metricsToken, s.anonymousTLS(), codes.PermissionDenied, codes.PermissionDenied},
		{"a viewer's token", viewerToken, s.anonymousTLS(), codes.OK, codes.PermissionDenied},
		{"a viewer's certificate", "", s.tlsAs(s.ca, "wall"), codes.OK, codes.PermissionDenied},
		{"an admin's token", adminToken, s.anonymousTLS(), codes.OK, codes.OK},
		{"an admin's certificate", "", s.tlsAs(s.ca, "ci-1"), codes.OK, codes.OK},
	} {
		for service, process := range s.processes {
			transport := grpc.WithTransportCredentials(credentials.NewTLS(c.tls))
			conn, err := grpc.NewClient(process.Address(t, "api"), grpc.WithNoProxy(), transport)
			world.Must(t, err)
			for _, method := range servedMethods(service) {
				want := c.read
				if writes.MatchString(method) {
					want = c.write
				}
				got := callMethod(t, conn, method, c.token)
				// An authorized call may still fail because its request is empty.
				if !slices.Contains(refusals, got) {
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
	s := startSecuredServices(t, "")
	routes := []string{
		"/", "/releases/web/shop", "/schedule", "/history", "/system", "/live", "/assets/live.js",
		"/metrics", "/hooks/x", "/alerts/x", "/healthz/../", "/no-such-page",
	}
	anonymous := s.anonymousTLS()
	for service := range s.processes {
		for _, route := range routes {
			for _, login := range []string{"", "everyone@", "everyone:wrong@"} {
				if got := s.getStatus(anonymous, service, login, route); got != http.StatusUnauthorized {
					t.Errorf("%s at the %s as %q: %d", route, service, login, got)
				}
			}
			want := http.StatusForbidden
			if route == "/metrics" {
				want = http.StatusOK
			}
			if got := s.getStatus(anonymous, service, ":"+metricsToken+"@", route); got != want {
				t.Errorf("%s at the %s with the token for metrics: %d", route, service, got)
			}
		}
		if got := s.getStatus(anonymous, service, "", "/healthz"); got != http.StatusOK {
			t.Errorf("/healthz at the %s: %d", service, got)
		}
	}

	withToken := s.getStatus(anonymous, "notifier", "any:"+viewerToken+"@", "/")
	withCertificate := s.getStatus(s.tlsAs(s.ca, "wall"), "notifier", "", "/")
	if withToken != http.StatusOK || withCertificate != http.StatusOK {
		t.Errorf("the dashboard gives a token %d, and a certificate %d", withToken, withCertificate)
	}

	world.Files{"viewer": "rotated-0123456789abcdef"}.Write(t, s.dir)
	withOldToken := s.getStatus(anonymous, "notifier", ":"+viewerToken+"@", "/")
	withNewToken := s.getStatus(anonymous, "notifier", ":rotated-0123456789abcdef@", "/")
	if withOldToken != http.StatusUnauthorized || withNewToken != http.StatusOK {
		t.Errorf("after a rotation the old token gets %d, and the new %d", withOldToken, withNewToken)
	}
}

func TestTheCommandWithCredentials(t *testing.T) {
	s := startSecuredServices(t, "")
	cert, key := s.ca.Issue("ci-1")
	world.Files{"admin": adminToken}.Write(t, s.dir)
	withCA := func(args ...string) []string { return append(args, "--ca-file", s.ca.File) }
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"status"}, 1, "hung up; if it has TLS"},
		{[]string{"status", "--ca-file", world.NewCA(t).File}, 1, "signed by unknown authority"},
		{withCA("status"), 1, "refuses the call: a token is needed"},
		{withCA("status", "--token-file", "absent"), 2, "reading the token"},
		{withCA("plan", "--token-file", "viewer"), 0, "2 pins: 2 current"},
		{withCA("suspend", "--token-file", "viewer"), 1, "Suspend needs the role admin, and everyone is a viewer"},
		{withCA("suspend", "--token-file", "admin", "--by", "root"), 0, "root (as on-call) suspended everything"},
		{withCA("resume", "--cert-file", cert, "--key-file", key, "--by", "ci-1"), 0, "ci-1 resumed everything"},
		{withCA("watch", "--token-file", "viewer", "--deadline", "1s"), 1, "had not ended after 1s"},
	} {
		got := runPawl(t, s.dir, append(c.args, "--server", s.notifierAddress())...)
		if got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("pawl %s: %+v, want %d and %q", c.args, got, c.code, c.want)
		}
	}
}

func TestGrpcurlReachesAllFourServices(t *testing.T) {
	skipUnlessInstalled(t, "grpcurl")
	s := startSecuredServices(t, "token: notifier-0123456789abcdef")
	grpcurl := func(data string, args ...string) string {
		flags := []string{"-cacert", s.ca.File, "-H", "authorization: Bearer " + adminToken, "-d", data}
		got := world.Run(t, s.dir, "grpcurl", slices.Concat(flags, []string{s.notifierAddress()}, args)...)
		if got.Code != 0 {
			t.Fatalf("grpcurl %s: %+v", args, got)
		}
		return got.Stdout
	}
	health := func(service string) string {
		return grpcurl(fmt.Sprintf(`{"service": %q}`, service), "grpc.health.v1.Health/Check")
	}
	id := regexp.MustCompile(`"id": "(\w+)"`).FindStringSubmatch(grpcurl("{}", "pawl.v1.ScannerService/Scan"))[1]
	for method, want := range map[string]string{
		"ScannerService/ListReleases": `"chart": "shop"`,
		"PolicyService/ListDecisions": "STATE_CURRENT",
		"CommitterService/GetOutcome": "{}",
		"NotifierService/ListEvents":  "{}",
	} {
		service := "pawl.v1." + path.Dir(method)
		response := grpcurl(fmt.Sprintf(`{"repositoryId": %q}`, id), "pawl.v1."+method)
		if !strings.Contains(response, want) || !strings.Contains(grpcurl("", "list"), service) {
			t.Errorf("%s is not listed, or gives %s", method, response)
		}
		if got := health(service); !strings.Contains(got, `"SERVING"`) {
			t.Errorf("the health of %s is %s", service, got)
		}
	}
	s.processes["scanner"].Kill()
	if got := health("pawl.v1.ScannerService"); !strings.Contains(got, "NOT_SERVING") {
		t.Errorf("a dead scanner's health is %s", got)
	}
}
