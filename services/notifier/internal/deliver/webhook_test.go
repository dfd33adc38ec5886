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
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAWebhookGetsSignedCloudEvents(t *testing.T) {
	const key = "a key that both know"
	for _, secret := range []string{key, "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))} {
		t.Run(secret, func(t *testing.T) {
			r := newRig(t, fmt.Sprintf("{name: audit, webhook: {url: $SERVER/in, secret: %s}, match: {cluster: prod}, digest: {cron: '@daily'}}", secret))
			heard := make(chan string, 10)
			r.intercept(func(_ http.ResponseWriter, request *http.Request) { heard <- verify(request, key, r.clock.Now()) })
			r.judge(&pawlv1.Decision{State: pawlv1.State_STATE_WAITING, Name: "shop", Releases: releases("shop", "prod")})
			r.publish(patched("shop", "prod"), patched("shop", "staging"), patched("cart", "prod"), committed(commit("db", "prod", "staging")))
			r.start()
			r.awaitDigest()
			got := []string{<-heard, <-heard, <-heard}
			r.clock.Advance(17 * time.Hour)
			got = append(got, <-heard)
			if !slices.Equal(got, []string{
				"dev.pawl.patched 07:00 fleet shop [prod]", "dev.pawl.patched 07:00 fleet cart [prod]", "dev.pawl.committed 07:00 fleet db [prod]", "dev.pawl.digest 00:00 shop",
			}) {
				t.Errorf("got %q", got)
			}
		})
	}
}

// verify does as the manual tells receivers to, and sums up the event or says what is wrong with it.
func verify(request *http.Request, key string, now time.Time) string {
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
		return fmt.Sprintf("%s %s %s %s %s", e.Type, e.Time.Format("15:04"), e.Subject, event.GetCommits()[0].GetName(), event.GetCommits()[0].GetClusters())
	case protojson.Unmarshal(e.Data, digest) == nil:
		return fmt.Sprintf("%s %s %s", e.Type, e.Time.Format("15:04"), digest.GetBacklogs()[0].GetWaiting()[0].GetName())
	}
	return "unknown data: " + string(e.Data)
}
