package httpclient_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// Choosing a proxy opens no connection.
func TestAProxyWithAnUnescapedPasswordIsRefusedWithoutQuotingIt(t *testing.T) {
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	request := &http.Request{URL: &url.URL{Scheme: "https", Host: "charts.example"}}
	for password, isValid := range map[string]bool{
		"CANARY%2Fx":  true,
		"CANARY,x":    true,
		"CANARY/x":    false,
		"4711/CANARY": false,
		"CANARY#x":    false,
	} {
		t.Run(password, func(t *testing.T) {
			settings := config.Network{Proxy: config.Literal("http://reader:" + password + "@proxy.example")}
			proxy, err := httpclient.New(settings).Proxy(request)
			if isValid && (err != nil || proxy.Host != "proxy.example") {
				t.Errorf("got %v, %v", proxy, err)
			}
			if !isValid && (err == nil || strings.Contains(err.Error(), "CANARY")) {
				t.Errorf("got %v", err)
			}
		})
	}
}
