// Package webhook turns incoming webhooks from forges and registries into scans. A payload only selects among the
// repositories and sources that Pawl already knows. Nothing in a payload is fetched, stored or trusted.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Route is the pattern that a Handler is served under.
const Route = "POST /hooks/{name}"

const (
	// maxBodyBytes leaves room for a push of many commits.
	maxBodyBytes = 4 << 20
	bodyTimeout  = 15 * time.Second
)

// provider authenticates and reads the requests of one kind of webhook.
type provider struct {
	isAuthentic func(d delivery, secret string) bool
	// read returns what an event asks to have scanned, which may be nothing.
	read func(Fleet, delivery) (selection, error)
}

var providers = map[config.WebhookKind]provider{
	config.FromGitHub:    {hasHubSignature, Fleet.readGitHub},
	config.FromGitLab:    {hasGitLabToken, Fleet.readGitLab},
	config.FromGitea:     {hasGiteaSignature, Fleet.readGitea},
	config.FromHarbor:    {hasAuthorization, Fleet.readHarbor},
	config.FromDockerHub: {hasTokenInURL, Fleet.readDockerHub},
	config.FromRegistry:  {hasAuthorization, Fleet.readDistribution},
	config.FromAnything:  {hasTokenOrSignature, Fleet.readGeneric},
}

// Handler serves webhooks. It answers 2xx to every authentic, well-formed event, even if it ignores the event,
// because senders disable a webhook that fails, or hold back their later events.
type Handler struct {
	env       server.Env
	fleet     Fleet
	debouncer *debouncer
}

// NewHandler returns a handler whose scans end with ctx, not with the request that caused them.
func NewHandler(ctx context.Context, env server.Env, fleet Fleet) *Handler {
	scan := func(trace string, subjects []subject) error {
		ctx := telemetry.Resume(ctx, trace)
		err := fleet.startScans(ctx, subjects)
		if err != nil && ctx.Err() == nil {
			env.Log.WarnContext(ctx, "cannot start a webhook's scan", "error", err)
		}
		return err
	}
	return &Handler{env: env, fleet: fleet, debouncer: newDebouncer(env.Clock, ctx.Done(), scan)}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The error is ignored because not every ResponseWriter supports deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	answer, code, err := h.handle(r)
	h.env.Telemetry.Add(r.Context(), telemetry.Webhooks, 1, telemetry.Code.Int(code))
	if err != nil {
		http.Error(w, err.Error(), code)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // An error means only that the sender has left.
}

// handle returns the reply or the error to send, and the HTTP status. It never logs the request's URL, which may
// hold a token.
func (h *Handler) handle(r *http.Request) (*reply, int, error) {
	ctx := r.Context()
	body, err := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("a webhook's body may have %d MiB", maxBodyBytes>>20)
	}
	if err != nil {
		return nil, http.StatusBadRequest, errors.New("the body did not arrive whole")
	}
	webhook := h.env.Config.Webhook(r.PathValue("name"))
	secret, err := webhook.Secret.Read()
	if err != nil {
		h.env.Log.WarnContext(ctx, "cannot check a webhook", "webhook", webhook.Name, "error", err)
		return nil, http.StatusServiceUnavailable, errors.New("the secret cannot be read")
	}
	sender := providers[webhook.Kind]
	d := delivery{header: r.Header, query: r.URL.Query(), body: body}
	// An unknown name has an empty secret. It gets the same answer as a wrong credential, so names cannot be probed.
	if secret == "" || !sender.isAuthentic(d, secret) {
		return nil, http.StatusUnauthorized,
			errors.New("the credential is missing or wrong, or no webhook has that name")
	}
	callerTrace := r.Header.Get(telemetry.Header)
	ctx, span := h.env.Telemetry.StartServerSpan(ctx, "webhook", callerTrace, attribute.String("webhook", webhook.Name))
	defer span.End()
	selected, err := sender.read(h.fleet, d)
	if err != nil {
		h.env.Log.WarnContext(ctx, "refused a webhook", "webhook", webhook.Name, "error", err)
		return nil, http.StatusBadRequest, err
	}
	answer := h.fleet.newReply(selected)
	if len(selected.subjects) == 0 {
		return answer, http.StatusOK, nil
	}
	if err := h.debouncer.trigger(telemetry.TraceParent(ctx), selected.subjects); err != nil {
		return nil, http.StatusServiceUnavailable, errors.New("the scan could not be started; Pawl keeps trying")
	}
	h.env.Log.InfoContext(ctx, "accepted a webhook",
		"webhook", webhook.Name, "repositories", answer.Repositories, "sources", len(answer.Sources))
	return answer, http.StatusAccepted, nil
}
