package cloudlogin_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/testutil/mounttest"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/cloudlogin"
)

const (
	ecrHost = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	garHost = "europe-docker.pkg.dev"
	acrHost = "acme.azurecr.io"
)

// standIn plays every token service. Each hands on the workload's token, so that a login shows which was read.
type standIn struct {
	*cloudlogin.Keychain
	t        *testing.T
	routes   *http.ServeMux
	url      string
	mount    mounttest.Mount
	clock    *clockwork.FakeClock
	requests atomic.Int32
}

// newStandIn leaves no way out: the keychain's client opens no socket, and the SDKs are pointed at loopback.
func newStandIn(t *testing.T) *standIn {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") || strings.HasPrefix(name, "GOOGLE_") {
			t.Setenv(name, "")
		}
	}
	s := &standIn{t: t, routes: http.NewServeMux(), mount: mounttest.New(t), clock: clockwork.NewFakeClock()}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": s.url, "AWS_ENDPOINT_URL_STS": s.url + "/sts", "AWS_ENDPOINT_URL_ECR": s.url + "/ecr", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "GCE_METADATA_HOST": server.Listener.Addr().String(), "AZURE_AUTHORITY_HOST": s.url + "/",
	} {
		t.Setenv(name, value)
	}
	s.Keychain = cloudlogin.New(&http.Client{Transport: s}, func(r *http.Request) (*url.URL, error) {
		if r.URL.Host != server.Listener.Addr().String() {
			return nil, fmt.Errorf("%s is not the stand-in", r.URL.Host)
		}
		return nil, nil
	}, s.clock)
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	s.routes.ServeHTTP(w, r)
}

func (s *standIn) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (s *standIn) answer(route string, body func(*http.Request) string) {
	s.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, body(r)) })
}

func (s *standIn) login(host string) string {
	login, err := s.Login(s.t.Context(), host)
	if err != nil {
		return err.Error()
	}
	return login.Username + ":" + login.Password + ":" + login.IdentityToken
}

// expectRotation takes the login that is wanted, with TOKEN for the workload's.
func (s *standIn) expectRotation(host, want string) {
	s.t.Helper()
	if !cloudlogin.IsOffered(host) {
		s.t.Error("the identity was not noticed")
	}
	for _, step := range []struct {
		after         time.Duration
		mounted, used string
	}{{0, "first", "first"}, {14 * time.Minute, "second", "first"}, {time.Minute, "second", "second"}} {
		s.mount.Swap(map[string]string{"token": step.mounted})
		s.clock.Advance(step.after)
		if got, want := s.login(host), strings.ReplaceAll(want, "TOKEN", step.used); got != want {
			s.t.Errorf("got %s, want %s", got, want)
		}
	}
}

func (s *standIn) serveECR() {
	s.answer("POST /ecr", func(r *http.Request) string {
		_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		parts := strings.Split(scope, "/")
		return fmt.Sprintf(`{"authorizationData": [{"authorizationToken": %q}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:"+parts[0]+" in "+parts[2])))
	})
}

func TestECRByAServiceAccountsRole(t *testing.T) {
	s := newStandIn(t)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", s.mount.Path("token"))
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/pawl")
	t.Setenv("AWS_REGION", "us-east-1")
	s.answer("POST /sts", func(r *http.Request) string {
		return "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>" + r.FormValue("WebIdentityToken") +
			"</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>" +
			"</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
	})
	s.serveECR()
	s.expectRotation(ecrHost, "AWS:TOKEN in eu-west-1:")
}

func TestECRByPodIdentity(t *testing.T) {
	s := newStandIn(t)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", s.url+"/agent")
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", s.mount.Path("token"))
	s.answer("GET /agent", func(r *http.Request) string {
		return fmt.Sprintf(`{"AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t"}`, r.Header.Get("Authorization"))
	})
	s.serveECR()
	s.expectRotation(ecrHost, "AWS:TOKEN in eu-west-1:")
}

func TestGoogleByFederation(t *testing.T) {
	s := newStandIn(t)
	settings := mounttest.New(t)
	settings.Swap(map[string]string{"account.json": fmt.Sprintf(`{"type": "external_account", "audience": "a", "subject_token_type": "jwt",
		"token_url": "%s/sts", "credential_source": {"file": %q}}`, s.url, s.mount.Path("token"))})
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", settings.Path("account.json"))
	s.answer("POST /sts", func(r *http.Request) string {
		return fmt.Sprintf(`{"access_token": %q, "expires_in": 3600}`, r.FormValue("subject_token"))
	})
	s.expectRotation(garHost, "oauth2accesstoken:TOKEN:")
}

func TestGoogleByTheMetadataServerKeepsATokenOnlyWhileItLasts(t *testing.T) {
	s := newStandIn(t)
	s.answer("GET /computeMetadata/v1/instance/service-accounts/default/token", func(*http.Request) string {
		return fmt.Sprintf(`{"access_token": "t%d", "expires_in": 240}`, s.requests.Load())
	})
	for _, want := range []string{"t1", "t1", "t2"} {
		if got := s.login(garHost); got != "oauth2accesstoken:"+want+":" {
			t.Errorf("got %s, want %s", got, want)
		}
		s.clock.Advance(100 * time.Second)
	}
}

func TestACRByWorkloadIdentity(t *testing.T) {
	s := newStandIn(t)
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", s.mount.Path("token"))
	t.Setenv("AZURE_CLIENT_ID", "client")
	t.Setenv("AZURE_TENANT_ID", "tenant")
	s.answer("POST /tenant/oauth2/v2.0/token", func(r *http.Request) string {
		return fmt.Sprintf(`{"access_token": %q}`, strings.Join([]string{r.FormValue("grant_type"), r.FormValue("client_id"), r.FormValue("client_assertion"), r.FormValue("scope")}, " "))
	})
	s.answer("POST "+acrHost+"/oauth2/exchange", func(r *http.Request) string {
		return fmt.Sprintf(`{"refresh_token": %q}`, r.FormValue("access_token")+" at "+r.FormValue("service"))
	})
	s.expectRotation(acrHost, "::client_credentials client TOKEN https://containerregistry.azure.net/.default at "+acrHost)
	if got := s.login("other.azurecr.io"); !strings.HasSuffix(got, "answered 404 Not Found, with no token") {
		t.Errorf("got %s", got)
	}
}

func TestAFailureIsKeptBriefly(t *testing.T) {
	s := newStandIn(t)
	for _, want := range []int32{1, 1, 2} {
		if got := s.login(garHost); !strings.HasPrefix(got, "logging in with the gcp identity: ") || s.requests.Load() != want {
			t.Errorf("got %s after %d requests, want %d", got, s.requests.Load(), want)
		}
		s.clock.Advance(20 * time.Second)
	}
}

func TestOnlyACloudsOwnRegistriesGetItsIdentity(t *testing.T) {
	s := newStandIn(t)
	own := []string{ecrHost, "123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com", "123456789012.dkr-ecr.eu-west-1.on.aws", garHost, "gcr.io", "eu.gcr.io", acrHost, "ACME.azurecr.cn"}
	for _, host := range own {
		if cloudlogin.IsOffered(host) {
			t.Errorf("%s: there is no identity in the environment", host)
		}
	}
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_FEDERATED_TOKEN_FILE"} {
		t.Setenv(name, s.mount.Path("token"))
	}
	for _, host := range own {
		if !cloudlogin.IsOffered(host) {
			t.Errorf("%s was not known", host)
		}
	}
	for _, host := range []string{"public.ecr.aws", "123456789012.dkr.ecr.s3.amazonaws.com", "123456789012.dkr.ecr.s3-us-west-2.amazonaws.com", ecrHost + ".example", "notgcr.io", "gcr.io:8443", "acme.azurecr.io.example", "ghcr.io"} {
		if cloudlogin.IsOffered(host) || !strings.HasSuffix(s.login(host), "gets no identity") {
			t.Errorf("%s was taken for a cloud's own", host)
		}
	}
}
