// Package alerts receives the events that Flux's generic-hmac provider posts about HelmReleases.
package alerts

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/validation"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
)

// Route is the pattern that a Handler is served under.
const Route = "POST /alerts/{cluster}"

const (
	maxBody     = 1 << 20
	bodyTimeout = 15 * time.Second
	// maxAge is the only limit on replays, because an event has no nonce.
	maxAge = time.Hour
	// maxSkew is how far in the future an event's timestamp may be.
	maxSkew = 5 * time.Minute
)

// Handler checks and records alerts. It answers 2xx only once an event is recorded or ignored, so that Flux sends the
// event again after a failure.
type Handler struct {
	Config *config.Config
	Clock  clockwork.Clock
	Log    *slog.Logger
	Record func(ctx context.Context, cluster config.Cluster, event *pawlv1.ReleaseStatus) error
}

// event is the part of Flux's event that Pawl reads. It leaves out the message, which may quote values.
type event struct {
	InvolvedObject struct {
		Kind      string `json:"kind"`
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"involvedObject"`
	Reason    string    `json:"reason"`
	Timestamp time.Time `json:"timestamp"`
	Metadata  struct {
		Revision string `json:"revision"`
	} `json:"metadata"`
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // not every writer has deadlines
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	code, err := h.receive(r)
	if err != nil {
		http.Error(w, err.Error(), code)
		return
	}
	w.WriteHeader(code)
}

// receive handles one alert. It returns the HTTP status, and for a failure the error to show to the sender.
func (h Handler) receive(r *http.Request) (int, error) {
	body, readErr := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](readErr); isTooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("an alert may have %d MiB", maxBody>>20)
	}
	cluster := h.Config.Cluster(r.PathValue("cluster"))
	token, err := cluster.AlertToken.Read()
	if err != nil {
		h.Log.WarnContext(r.Context(), "cannot check an alert", "cluster", cluster.Name, "error", err)
		return http.StatusServiceUnavailable, errors.New("the token cannot be read")
	}
	// An unknown cluster has no token. It gets the same answer as a wrong signature, so that names cannot be probed.
	if readErr != nil || token == "" || !isSigned(body, token, r.Header.Get("X-Signature")) {
		return http.StatusUnauthorized,
			errors.New("X-Signature must be sha256= and the body's HMAC under that cluster's alertToken")
	}
	release, err := h.parse(body)
	if err != nil {
		h.Log.WarnContext(r.Context(), "refused an alert", "cluster", cluster.Name, "error", err)
		return http.StatusBadRequest, err
	}
	if release == nil {
		return http.StatusNoContent, nil
	}
	if err := h.Record(r.Context(), cluster, release); err != nil {
		h.Log.WarnContext(r.Context(), "cannot record an alert", "cluster", cluster.Name, "error", err)
		return http.StatusServiceUnavailable, errors.New("the alert was not recorded; send it again")
	}
	return http.StatusOK, nil
}

func isSigned(body []byte, token, signature string) bool {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write(body)
	return hmac.Equal([]byte(signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
}

// parse returns the release status in an event. It returns nil for an event that is not the result of a Helm action.
func (h Handler) parse(body []byte) (*pawlv1.ReleaseStatus, error) {
	var e event
	if err := json.Unmarshal(body, &e); err != nil || e.InvolvedObject.Kind == "" {
		return nil, errors.New("the body is not one of Flux's events")
	}
	version := fluxstatus.ChartVersion(e.Metadata.Revision)
	release := e.releaseStatus(version)
	if release == nil {
		return nil, nil
	}
	hasValidName := len(validation.IsDNS1123Label(release.GetNamespace())) == 0 &&
		len(validation.IsDNS1123Subdomain(release.GetName())) == 0
	if version == "" || !hasValidName {
		return nil, errors.New("the event needs metadata.revision, and the namespace and name of its HelmRelease")
	}
	if age := h.Clock.Since(e.Timestamp); age > maxAge || age < -maxSkew {
		return nil, fmt.Errorf("the event's timestamp, %s, is more than an hour old or lies in the future",
			e.Timestamp.Format(time.RFC3339))
	}
	return release, nil
}

// releaseStatus returns the status that the event's reason implies for a chart version, or nil if it implies none.
func (e event) releaseStatus(version string) *pawlv1.ReleaseStatus {
	if e.InvolvedObject.Kind != "HelmRelease" {
		return nil
	}
	release := &pawlv1.ReleaseStatus{
		Namespace: e.InvolvedObject.Namespace,
		Name:      e.InvolvedObject.Name,
		Reason:    e.Reason,
		Since:     timestamppb.New(e.Timestamp),
	}
	switch {
	case fluxstatus.IsSuccess(e.Reason):
		release.Health = pawlv1.Health_HEALTH_HEALTHY
		release.Version = version
		release.Attempted = version
	case fluxstatus.IsFailure(e.Reason):
		release.Health = pawlv1.Health_HEALTH_FAILED
		release.Attempted = version
	case e.Reason == fluxstatus.RollbackSucceeded:
		release.Health = pawlv1.Health_HEALTH_FAILED
		release.Version = version
	default:
		return nil
	}
	return release
}
