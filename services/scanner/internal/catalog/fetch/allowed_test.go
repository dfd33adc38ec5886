package fetch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestNothingLeadsToAHostThatIsNotAllowed(t *testing.T) {
	other := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the other host was asked for %s", r.URL)
	})
	allowed := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved/index.yaml":
			http.Redirect(w, r, other.URL, http.StatusFound)
		case "/v2/private/shop/tags/list":
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer realm=%q", other.URL))
			w.WriteHeader(http.StatusUnauthorized)
		case "/v2/paged/shop/tags/list":
			w.Header().Set("Link", "<"+other.URL+`>; rel="next"`)
			replyTags(w, "1.4.9")
		default:
			reply(w, shopIndex)
		}
	})
	f := newFetcher(t, fmt.Sprintf(`
network: {allowedHosts: [%[1]q]}
mirrors:
- {from: '%[2]s/in', to: %[3]q}
- {from: '%[3]s/out', to: %[2]q}
`, allowed.Listener.Addr(), other.URL, allowed.URL))
	refused := fmt.Sprintf("the host %s is not in network.allowedHosts", other.Listener.Addr())
	f.expect(allowed.URL, "1.4.9")
	f.expect(other.URL+"/in", "1.4.9")
	for _, address := range []string{
		other.URL,
		oci(other),
		allowed.URL + "/out",
		allowed.URL + "/moved",
		oci(allowed) + "/private",
		oci(allowed) + "/paged",
	} {
		f.expect(address, refused)
	}
	for _, archive := range []string{other.URL + "/shop.tgz", oci(other) + "/shop:1.4.9"} {
		_, err := f.Archive(t.Context(), f.source(allowed.URL), &pawlv1.Version{Url: archive})
		if err == nil || !strings.Contains(err.Error(), refused) {
			t.Errorf("%s: got %v", archive, err)
		}
	}
}

func TestBehindAProxyItIsTheSourceThatMustBeAllowed(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, _ *http.Request) { reply(w, shopIndex) })
	f := newFetcher(t, fmt.Sprintf("network: {proxy: %q, allowedHosts: charts.invalid}", proxy.URL))
	f.expect("http://charts.invalid", "1.4.9")
	f.expect("http://other.invalid", "not in network.allowedHosts")
}
