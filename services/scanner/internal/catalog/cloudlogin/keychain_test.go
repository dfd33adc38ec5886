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

// fakeCloud plays every token service. Each service copies the workload's token into its response, so that a login
// shows which token was read.
type fakeCloud struct {
	t        *testing.T
	keychain *cloudlogin.Keychain
	routes   *http.ServeMux
	url      string
	mount    mounttest.Mount
	clock    *clockwork.FakeClock
	requests atomic.Int32
}

// newFakeCloud makes sure that no request leaves the test: the keychain's client opens no socket, and the SDKs
// are pointed at the test's own server.
func newFakeCloud(t *testing.T) *fakeCloud {
	t.Helper()
	clearCloudVariables(t)
	cloud := &fakeCloud{t: t, routes: http.NewServeMux(), mount: mounttest.New(t), clock: clockwork.NewFakeClock()}
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	cloud.url = server.URL
	address := server.Listener.Addr().String()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL":            cloud.url,
		"AWS_ENDPOINT_URL_STS":        cloud.url + "/sts",
		"AWS_ENDPOINT_URL_ECR":        cloud.url + "/ecr",
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"GCE_METADATA_HOST":           address,
		// Azure's SDK insists on HTTPS. It uses the keychain's client, so no TLS is involved.
		"AZURE_AUTHORITY_HOST": "https://" + address + "/",
	} {
		t.Setenv(name, value)
	}
	refuseOtherHosts := func(r *http.Request) (*url.URL, error) {
		if r.URL.Host != address {
			return nil, fmt.Errorf("%s is not the fake cloud", r.URL.Host)
		}
		return nil, nil
	}
	cloud.keychain = cloudlogin.New(&http.Client{Transport: cloud}, refuseOtherHosts, cloud.clock)
	return cloud
}

func clearCloudVariables(t *testing.T) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		switch prefix, _, _ := strings.Cut(name, "_"); prefix {
		case "AWS", "AZURE", "GOOGLE", "MSAL":
			t.Setenv(name, "")
		}
	}
}

func (c *fakeCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	c.routes.ServeHTTP(w, r)
}

func (c *fakeCloud) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func (c *fakeCloud) handle(route string, body func(*http.Request) string) {
	c.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, body(r))
	})
}

// login returns the keychain's login as USERNAME:PASSWORD:IDENTITY_TOKEN, or its error.
func (c *fakeCloud) login(host string) string {
	auth, err := c.keychain.Login(c.t.Context(), host)
	if err != nil {
		return err.Error()
	}
	return auth.Username + ":" + auth.Password + ":" + auth.IdentityToken
}

// expectRotation checks that a login is cached, and that a rotated token is in use after 15 minutes.
// In wantLogin, TOKEN stands for the workload's token.
func (c *fakeCloud) expectRotation(host, wantLogin string) {
	c.t.Helper()
	if !cloudlogin.HasIdentity(host) {
		c.t.Error("the identity was not noticed")
	}
	for _, step := range []struct {
		after         time.Duration
		mounted, used string
	}{
		{mounted: "first", used: "first"},
		{after: 14 * time.Minute, mounted: "second", used: "first"},
		{after: time.Minute, mounted: "second", used: "second"},
	} {
		c.mount.Swap(map[string]string{"token": step.mounted})
		c.clock.Advance(step.after)
		want := strings.ReplaceAll(wantLogin, "TOKEN", step.used)
		if got := c.login(host); got != want {
			c.t.Errorf("got %s, want %s", got, want)
		}
	}
}

// serveECR answers with a password that names the request's access key and region.
func (c *fakeCloud) serveECR() {
	c.handle("POST /ecr", func(r *http.Request) string {
		_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		parts := strings.Split(scope, "/") // access key, date, region
		token := base64.StdEncoding.EncodeToString([]byte("AWS:" + parts[0] + " in " + parts[2]))
		return fmt.Sprintf(`{"authorizationData": [{"authorizationToken": %q}]}`, token)
	})
}

// setUpAzure gives the workload an Azure identity, and serves the document that names its tenant's endpoints.
func (c *fakeCloud) setUpAzure() {
	c.t.Setenv("AZURE_FEDERATED_TOKEN_FILE", c.mount.Path("token"))
	c.t.Setenv("AZURE_CLIENT_ID", "client")
	c.t.Setenv("AZURE_TENANT_ID", "tenant")
	c.handle("GET /tenant/v2.0/.well-known/openid-configuration", func(r *http.Request) string {
		return fmt.Sprintf(`{
			"issuer": "%[1]s/v2.0",
			"authorization_endpoint": "%[1]s/oauth2/v2.0/authorize",
			"token_endpoint": "%[1]s/oauth2/v2.0/token"
		}`, "https://"+r.URL.Host+"/tenant")
	})
}

func TestECRWithAServiceAccountRole(t *testing.T) {
	cloud := newFakeCloud(t)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", cloud.mount.Path("token"))
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/pawl")
	t.Setenv("AWS_REGION", "us-east-1")
	cloud.handle("POST /sts", func(r *http.Request) string {
		return fmt.Sprintf(`<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>%s</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken>
			<Expiration>2100-01-01T00:00:00Z</Expiration>
		</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
			r.FormValue("WebIdentityToken"))
	})
	cloud.serveECR()
	cloud.expectRotation(ecrHost, "AWS:TOKEN in eu-west-1:")
}

func TestECRWithPodIdentity(t *testing.T) {
	cloud := newFakeCloud(t)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", cloud.url+"/agent")
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", cloud.mount.Path("token"))
	cloud.handle("GET /agent", func(r *http.Request) string {
		return fmt.Sprintf(`{"AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t"}`, r.Header.Get("Authorization"))
	})
	cloud.serveECR()
	cloud.expectRotation(ecrHost, "AWS:TOKEN in eu-west-1:")
}

func TestGoogleWithFederation(t *testing.T) {
	cloud := newFakeCloud(t)
	account := fmt.Sprintf(`{
		"type": "external_account",
		"audience": "a",
		"subject_token_type": "jwt",
		"token_url": "%s/sts",
		"credential_source": {"file": %q}
	}`, cloud.url, cloud.mount.Path("token"))
	settings := mounttest.New(t)
	settings.Swap(map[string]string{"account.json": account})
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", settings.Path("account.json"))
	cloud.handle("POST /sts", func(r *http.Request) string {
		return fmt.Sprintf(`{"access_token": %q, "expires_in": 3600}`, r.FormValue("subject_token"))
	})
	cloud.expectRotation(garHost, "oauth2accesstoken:TOKEN:")
}

func TestGoogleMetadataTokenIsCachedOnlyWhileValid(t *testing.T) {
	cloud := newFakeCloud(t)
	cloud.handle("GET /computeMetadata/v1/instance/service-accounts/default/token", func(*http.Request) string {
		return fmt.Sprintf(`{"access_token": "t%d", "expires_in": 240}`, cloud.requests.Load())
	})
	for _, want := range []string{"t1", "t1", "t2"} {
		if got := cloud.login(garHost); got != "oauth2accesstoken:"+want+":" {
			t.Errorf("got %s, want %s", got, want)
		}
		cloud.clock.Advance(100 * time.Second)
	}
}

func TestACRWithWorkloadIdentity(t *testing.T) {
	cloud := newFakeCloud(t)
	cloud.setUpAzure()
	cloud.handle("POST /tenant/oauth2/v2.0/token", func(r *http.Request) string {
		// The SDK adds OpenID Connect's standard scopes to the scope that it is given.
		scope := strings.TrimSuffix(r.FormValue("scope"), " openid offline_access profile")
		grant := []string{r.FormValue("grant_type"), r.FormValue("client_id"), r.FormValue("client_assertion"), scope}
		return fmt.Sprintf(`{"access_token": %q, "expires_in": 3600}`, strings.Join(grant, " "))
	})
	cloud.handle("POST "+acrHost+"/oauth2/exchange", func(r *http.Request) string {
		return fmt.Sprintf(`{"refresh_token": %q}`, r.FormValue("access_token")+" at "+r.FormValue("service"))
	})
	want := "::client_credentials client TOKEN https://containerregistry.azure.net/.default at " + acrHost
	cloud.expectRotation(acrHost, want)
	if got := cloud.login("other.azurecr.io"); !strings.HasSuffix(got, "answered 404 Not Found, with no token") {
		t.Errorf("got %s", got)
	}
}

func TestACRLoginErrors(t *testing.T) {
	for name, test := range map[string]struct {
		env  map[string]string
		want string
	}{
		"the token service refuses": {
			want: "identity: the token service answered 401 Unauthorized: AADSTS700213: no matching identity",
		},
		"no client ID": {
			env:  map[string]string{"AZURE_CLIENT_ID": ""},
			want: "on AKS, label the pod",
		},
		"region detection": {
			// Should the check be missing, the invalid tenant stops the SDK before it makes any request.
			env:  map[string]string{"MSAL_FORCE_REGION": "TryAutoDetect", "AZURE_TENANT_ID": "not a tenant"},
			want: "name the region",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newFakeCloud(t)
			cloud.setUpAzure()
			cloud.mount.Swap(map[string]string{"token": "s3cret"})
			cloud.routes.HandleFunc("POST /tenant/oauth2/v2.0/token", func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusUnauthorized)
				_, _ = fmt.Fprint(w, `{"error": "invalid", "error_description": "AADSTS700213: no matching identity"}`)
			})
			for variable, value := range test.env {
				t.Setenv(variable, value)
			}
			if got := cloud.login(acrHost); !strings.Contains(got, test.want) || strings.Contains(got, "s3cret") {
				t.Errorf("got %s, want %q", got, test.want)
			}
		})
	}
}

func TestAFailureIsCachedBriefly(t *testing.T) {
	cloud := newFakeCloud(t)
	for _, wantRequests := range []int32{1, 1, 2} {
		got := cloud.login(garHost)
		requests := cloud.requests.Load()
		if !strings.HasPrefix(got, "logging in with the gcp identity: ") || requests != wantRequests {
			t.Errorf("got %s after %d requests, want %d", got, requests, wantRequests)
		}
		cloud.clock.Advance(20 * time.Second)
	}
}

func TestOnlyACloudsOwnRegistriesGetItsIdentity(t *testing.T) {
	cloud := newFakeCloud(t)
	cloudHosts := []string{
		ecrHost,
		"123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com",
		"123456789012.dkr-ecr.eu-west-1.on.aws",
		garHost,
		"gcr.io",
		"eu.gcr.io",
		acrHost,
		"ACME.azurecr.cn",
	}
	otherHosts := []string{
		"public.ecr.aws",
		"123456789012.dkr.ecr.s3.amazonaws.com",
		"123456789012.dkr.ecr.s3-us-west-2.amazonaws.com",
		ecrHost + ".example",
		"notgcr.io",
		"gcr.io:8443",
		"acme.azurecr.io.example",
		"ghcr.io",
	}
	for _, host := range cloudHosts {
		if cloudlogin.HasIdentity(host) {
			t.Errorf("%s: there is no identity in the environment", host)
		}
	}
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", cloud.mount.Path("token"))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", cloud.mount.Path("token"))
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", cloud.mount.Path("token"))
	for _, host := range cloudHosts {
		if !cloudlogin.HasIdentity(host) {
			t.Errorf("%s was not recognised", host)
		}
	}
	for _, host := range otherHosts {
		if cloudlogin.HasIdentity(host) || !strings.HasSuffix(cloud.login(host), "gets no identity") {
			t.Errorf("%s was mistaken for a cloud's own registry", host)
		}
	}
}
