package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// recorder agrees to everything, and notes the calls that need trust.
type recorder struct {
	Service
	privileged atomic.Bool
	request    atomic.Pointer[ConnectRequest]
}

func (*recorder) Status(context.Context) (Status, error) {
	return Status{Saved: []SavedRoom{{Room: "FRIDAY"}}}, nil
}
func (*recorder) QoS(context.Context, QoSRequest) ([]QoSResult, error) { return nil, nil }
func (*recorder) Logging() Logging                                     { return Logging{} }
func (r *recorder) SetLogging(Logging)                                 { r.privileged.Store(true) }

func (r *recorder) Connect(ctx context.Context, request ConnectRequest, progress func(string)) (Status, error) {
	r.request.Store(&request)
	progress("looking")
	return r.Disconnect(ctx)
}

func (r *recorder) Disconnect(context.Context) (Status, error) {
	r.privileged.Store(true)
	return Status{}, nil
}

func (r *recorder) Invite(context.Context) (Invite, error) {
	r.privileged.Store(true)
	return Invite{}, nil
}

func (r *recorder) Examine(context.Context, bool) (Examination, error) {
	r.privileged.Store(true)
	return Examination{}, nil
}

func (r *recorder) NewInvite(ctx context.Context, _ []string) (Invite, error) { return r.Invite(ctx) }
func (r *recorder) Promote(ctx context.Context, name string) ([]Member, error) {
	return r.Rename(ctx, name)
}
func (*recorder) Members(context.Context) ([]Member, error) { return nil, nil }

func (r *recorder) Rename(context.Context, string) ([]Member, error) {
	r.privileged.Store(true)
	return nil, nil
}

func (r *recorder) Forget(context.Context, string) (SavedRoom, error) {
	r.privileged.Store(true)
	return SavedRoom{}, nil
}

func (r *recorder) Allow(context.Context, []string, bool) (Allowed, error) {
	r.privileged.Store(true)
	return Allowed{}, nil
}

// FuzzAPI makes any call with any body, as root and as a stranger.
func FuzzAPI(f *testing.F) {
	f.Add("POST /v1/connect", `{"relay":"a:1","fallback":["192.0.2.1:1"],"address":"10.80.0.2","secret":"AA==","allow":["1"],"game_port":1}`)
	for _, call := range []string{
		"GET /v1/status", "GET /v1/qos?member=a&probes=3&bandwidth=true", "POST /v1/disconnect", "GET /v1/invite",
		"HEAD /v1/invite", "POST /v1/log?detailed=1", "GET /v1/log", "GET /v1/doctor?adapter=tap", "GET /v1/status/../%69nvite",
		"GET /v1/members", "DELETE /v1/members?member=a", "DELETE /v1/members", "POST /v1/invite", "POST /v1/owners?member=a", "POST /v1/name?name=a", "DELETE /v1/saved?room=A",
	} {
		f.Add(call, "")
	}
	f.Fuzz(func(t *testing.T, call, body string) {
		for _, from := range []caller{root, stranger} {
			request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(requestOf(call, len(body), body))))
			if err != nil {
				return
			}
			service, answer := new(recorder), httptest.NewRecorder()
			newHandler(service).ServeHTTP(answer, request.WithContext(context.WithValue(t.Context(), callerKey{}, &callerConn{caller: from})))
			if service.privileged.Load() && (from != root || answer.Code != http.StatusOK) {
				t.Fatalf("%q from %v was carried out, and got %d", call, from, answer.Code)
			}
			if from != root && strings.Contains(answer.Body.String(), `"room":"FRIDAY"`) {
				t.Fatalf("%q showed a stranger the saved rooms", call)
			}
			if asked := service.request.Load(); asked != nil {
				checkCrossesAgain(t, *asked)
			}
			var failure Failure
			isCoded := json.Unmarshal(answer.Body.Bytes(), &failure) == nil && failure.Error != nil && failure.Error.Code != ""
			if answer.Code >= http.StatusBadRequest && request.RequestURI != "*" && !isCoded {
				t.Fatalf("%q got %d with %q", call, answer.Code, answer.Body)
			}
		}
	})
}

// checkCrossesAgain matters because a request is stored as JSON, to be restored.
func checkCrossesAgain(t *testing.T, request ConnectRequest) {
	once, err := json.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	again, err := decodeConnect(bytes.NewReader(once))
	if twice, _ := json.Marshal(again); err != nil || !bytes.Equal(once, twice) {
		t.Fatalf("%s came back as %s, %v", once, twice, err)
	}
}
