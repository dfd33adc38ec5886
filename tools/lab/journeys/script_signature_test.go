package journeys

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// signChart implements "sign REPOSITORY DIGEST SIGNER". It replaces a chart's cosign signature, and sets $PUBLIC_KEY
// to the signer's key in base64.
func signChart(s *scriptEnv, args []string) {
	signer := world.Signer(args[2])
	s.registry.Sign(args[0], args[1], signer)
	s.Setenv("PUBLIC_KEY", base64.StdEncoding.EncodeToString(signer.PublicKey()))
}

// failSignatures makes a registry answer 503 for the tags that hold signatures.
func failSignatures(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if strings.HasSuffix(r.URL.Path, ".sig") {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else {
		next.ServeHTTP(w, r)
	}
}
