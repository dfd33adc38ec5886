// Package alerts takes the events that Flux's generic-hmac provider posts.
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
	"slices"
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
	// maxAge is all that limits replay, as an event has no nonce.
	maxAge  = time.Hour
	maxSkew = 5 * time.Minute
)

// Handler answers 2xx only once an event is recorded, so that Flux sends it again otherwise.
type Handler struct {
	Config *config.Config
	Clock  clockwork.Clock
	Log    *slog.Logger
	Record func(ctx context.Context, cluster config.Cluster, event *pawlv1.ReleaseStatus) error
}

// event leaves out the message, which may quote values.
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
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // not every writer has one
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	if code, err := h.take(r); err != nil {
		http.Error(w, err.Error(), code)
	} else {
		w.WriteHeader(code)
	}
}

func (h Handler) take(r *http.Request) (int, error) {
	body, err := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("an alert may have %d MiB", maxBody>>20)
	}
	cluster := h.Config.Cluster(r.PathValue("cluster"))
	token, fault := cluster.AlertToken.Read()
	if fault != nil {
		h.Log.WarnContext(r.Context(), "cannot check an alert", "cluster", cluster.Name, "error", fault)
		return http.StatusServiceUnavailable, errors.New("the token cannot be read")
	}
	// A cluster that does not exist gets the same answer, so that names cannot be probed.
	if err != nil || token == "" || !isSigned(body, token, r.Header.Get("X-Signature")) {
		return http.StatusUnauthorized, errors.New("X-Signature must be sha256= and the body's HMAC under that cluster's alertToken")
	}
	running, err := h.parse(body)
	if err != nil {
		h.Log.WarnContext(r.Context(), "refused an alert", "cluster", cluster.Name, "error", err)
		return http.StatusBadRequest, err
	}
	if running == nil {
		return http.StatusNoContent, nil
	}
	if err := h.Record(r.Context(), cluster, running); err != nil {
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

// parse returns nil for an event that tells no outcome.
func (h Handler) parse(body []byte) (*pawlv1.ReleaseStatus, error) {
	var e event
	if json.Unmarshal(body, &e) != nil || e.InvolvedObject.Kind == "" {
		return nil, errors.New("the body is not one of Flux's events")
	}
	o := e.InvolvedObject
	version := fluxstatus.Version(e.Metadata.Revision)
	r := &pawlv1.ReleaseStatus{Namespace: o.Namespace, Name: o.Name, Reason: e.Reason, Since: timestamppb.New(e.Timestamp), Health: pawlv1.Health_HEALTH_FAILED}
	switch {
	case o.Kind != "HelmRelease":
		return nil, nil
	case slices.Contains(fluxstatus.Successes, e.Reason):
		r.Health = pawlv1.Health_HEALTH_HEALTHY
		r.Version = version
		r.Attempted = version
	case slices.Contains(fluxstatus.Failures, e.Reason):
		r.Attempted = version
	case e.Reason == fluxstatus.RollbackSucceeded:
		r.Version = version
	default:
		return nil, nil
	}
	switch age := h.Clock.Since(e.Timestamp); {
	case version == "" || len(validation.IsDNS1123Label(o.Namespace))+len(validation.IsDNS1123Subdomain(o.Name)) > 0:
		return nil, errors.New("the event needs metadata.revision, and the namespace and name of its HelmRelease")
	case age > maxAge || age < -maxSkew:
		return nil, fmt.Errorf("the event's timestamp, %s, is more than an hour old or lies in the future", e.Timestamp.Format(time.RFC3339))
	}
	return r, nil
}
