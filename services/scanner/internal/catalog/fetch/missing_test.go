package fetch_test

import (
	"net/http"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

func TestOnlyTheRegistryCanSayThatATagIsMissing(t *testing.T) {
	withoutTokenService := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    pawlv1.ArchiveError
	}{
		"a 404 for the manifest": {handler: http.NotFound, want: pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING},
		"a 404 for the token":    {handler: withoutTokenService, want: pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFetcher(t, "")
			_, err := f.Digest(t.Context(), f.source(oci(serve(t, c.handler))), "1.0.0")
			if err == nil || fetch.ErrorKind(err) != c.want {
				t.Errorf("the error %v is of the kind %s, want %s", err, fetch.ErrorKind(err), c.want)
			}
		})
	}
}
