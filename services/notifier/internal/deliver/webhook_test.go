package deliver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/notifier/internal/deliver/post"
)

func TestAWebhookGetsSignedCloudEvents(t *testing.T) {
	const key = "a key that both know"
	for _, secret := range []string{key, "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))} {
		t.Run(secret, func(t *testing.T) {
			f := newFixture(t, "{name: audit, webhook: {url: $SERVER/in, secret: "+secret+"}, "+
				"match: {cluster: prod}, digest: {cron: '@daily'}}")
			received := make(chan string, 10)
			f.intercept(func(_ http.ResponseWriter, request *http.Request) {
				received <- verifyCloudEvent(request, key, f.clock.Now())
			})
			f.storeRound(&pawlv1.Decision{
				State:    pawlv1.State_STATE_WAITING,
				Name:     "shop",
				Releases: releaseRefs("shop", "prod"),
			})
			f.publish(
				patchEvent("shop", "prod"),
				patchEvent("shop", "staging"),
				patchEvent("cart", "prod"),
				commitEvent(newCommit("db", "prod", "staging")),
			)
			f.start()
			f.awaitDigest()
			got := []string{<-received, <-received, <-received}
			f.clock.Advance(17 * time.Hour)
			got = append(got, <-received)
			want := []string{
				"dev.pawl.patched 07:00 fleet shop [prod]",
				"dev.pawl.patched 07:00 fleet cart [prod]",
				"dev.pawl.committed 07:00 fleet db [prod]",
				"dev.pawl.digest 00:00 shop",
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestEachInstallationHasItsOwnSource(t *testing.T) {
	f := newFixture(t, "{name: audit, webhook: {url: $SERVER/in, secret: key}}")
	sources := make(chan string, 1)
	f.intercept(func(_ http.ResponseWriter, request *http.Request) {
		var e struct{ Source string }
		_ = json.NewDecoder(request.Body).Decode(&e)
		sources <- e.Source
	})
	network := httpclient.New(f.env.Config.Network)
	t.Cleanup(network.Close)
	// sourceOf starts a notifier on the store of a connection. With a repository, the notifier is a single command's.
	sourceOf := func(conn *nats.Conn, repository string) string {
		env := f.env
		options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: time.Minute, Log: env.Log}
		var err error
		env.Bus, err = bus.Open(t.Context(), conn, options)
		must(t, err)
		env.Mode.Once = repository != ""
		env.Config.Repositories = []strictyaml.At[config.Repository]{{Value: config.Repository{URL: repository}}}
		client := post.Client{Network: network, Clock: f.clock}
		must(t, newDestination(env, env.Config.Destinations()[0].Value, client, nil).channel.SendTest(t.Context()))
		return <-sources
	}
	other := natstest.Start(t)()
	first := sourceOf(f.conn, "")
	if again := sourceOf(f.conn, ""); again != first || !strings.HasPrefix(first, "/pawl/") {
		t.Errorf("one installation has the sources %s and %s", first, again)
	}
	if sourceOf(other, "") == first {
		t.Errorf("two installations have the source %s", first)
	}
	command := sourceOf(f.conn, "https://git.example/a.git")
	if again := sourceOf(other, "https://git.example/a.git"); again != command {
		t.Errorf("two runs of a command have the sources %s and %s", command, again)
	}
	if sourceOf(f.conn, "https://git.example/b.git") == command {
		t.Errorf("the commands of two repositories have the source %s", command)
	}
}

// verifyCloudEvent checks a request as the docs tell receivers to. It returns a summary of the event, or what is
// wrong with the request.
func verifyCloudEvent(request *http.Request, key string, now time.Time) string {
	body, _ := io.ReadAll(request.Body)
	id := request.Header.Get("webhook-id")
	mac := hmac.New(sha256.New, []byte(key))
	_, _ = fmt.Fprintf(mac, "%s.%s.%s", id, request.Header.Get("webhook-timestamp"), body)
	var e struct {
		SpecVersion, ID, Source, Type, Subject string
		Time                                   time.Time
		Data                                   json.RawMessage
	}
	event := &pawlv1.Event{}
	digest := &pawlv1.Digest{}
	switch {
	case request.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)):
		return "a wrong signature"
	case request.Header.Get("webhook-timestamp") != strconv.FormatInt(now.Unix(), 10):
		return "a wrong time"
	case request.Header.Get("Content-Type") != "application/cloudevents+json; charset=utf-8" ||
		json.Unmarshal(body, &e) != nil || e.SpecVersion != "1.0" || e.ID != id || e.Source == "":
		return "no CloudEvent: " + string(body)
	case protojson.Unmarshal(e.Data, event) == nil:
		commit := event.GetCommits()[0]
		return fmt.Sprintf("%s %s %s %s %s",
			e.Type, e.Time.Format("15:04"), e.Subject, commit.GetName(), commit.GetClusters())
	case protojson.Unmarshal(e.Data, digest) == nil:
		waiting := digest.GetBacklogs()[0].GetWaiting()[0]
		return fmt.Sprintf("%s %s %s", e.Type, e.Time.Format("15:04"), waiting.GetName())
	}
	return "unknown data: " + string(e.Data)
}
