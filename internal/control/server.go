package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/version"
)

const (
	maxRequestSize = 16 << 10
	// A caller that stalls for this long, sending or receiving, is hung up on.
	stallTimeout = 5 * time.Second
	// Answers in progress get this long when the daemon stops.
	shutdownTimeout = time.Second
	// Probes use the player's line, so callers outside the group share one test in this time.
	strangerQoSInterval = 5 * time.Second
)

var errTooLarge = fault.Newf(fault.BadUsage, "the settings take more than %d KiB", maxRequestSize>>10).Fix("shorten the lists of ports and addresses")

type callerKey struct{}

type server struct {
	service   Service
	strangers *rate.Limiter
}

func newHandler(service Service) http.Handler {
	s := server{service, rate.NewLimiter(rate.Every(strangerQoSInterval), 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/status", answer(s.status))
	mux.HandleFunc("GET /v1/members", answer(func(r *http.Request) ([]Member, error) { return service.Members(r.Context()) }))
	mux.HandleFunc("GET /v1/qos", answer(s.qos))
	mux.HandleFunc("GET /v1/runtime", answer(runtimeInfo))
	mux.HandleFunc("GET /v1/log", answer(func(*http.Request) (Logging, error) { return service.Logging(), nil }))
	mux.HandleFunc("POST /v1/log", trustedOnly(answer(s.setLogging)))
	mux.HandleFunc("POST /v1/connect", trustedOnly(s.connect))
	mux.HandleFunc("POST /v1/disconnect", trustedOnly(answer(func(r *http.Request) (Status, error) { return service.Disconnect(r.Context()) })))
	mux.HandleFunc("GET /v1/invite", trustedOnly(answer(func(r *http.Request) (Invite, error) { return service.Invite(r.Context()) })))
	mux.HandleFunc("POST /v1/invite", trustedOnly(answer(func(r *http.Request) (Invite, error) { return service.NewInvite(r.Context(), nil) })))
	mux.HandleFunc("DELETE /v1/members", trustedOnly(answer(s.remove)))
	mux.HandleFunc("POST /v1/owners", trustedOnly(answerFor("member", service.Promote)))
	mux.HandleFunc("POST /v1/name", trustedOnly(answerFor("name", service.Rename)))
	mux.HandleFunc("DELETE /v1/saved", trustedOnly(answerFor("room", service.Forget)))
	mux.HandleFunc("POST /v1/allow", trustedOnly(answer(s.allow)))
	mux.HandleFunc("DELETE /v1/allow", trustedOnly(answer(s.allow)))
	mux.HandleFunc("GET /v1/doctor", trustedOnly(answer(s.examine))) // flows tell who plays what
	mux.HandleFunc("POST /v1/unblock", trustedOnly(answerFor("port", service.Unblock)))
	mux.HandleFunc("POST /v1/selftest", trustedOnly(answer(func(r *http.Request) ([]Trial, error) { return service.SelfTest(r.Context()) })))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusNotFound, Failure{fault.Newf(fault.Unsupported, "daemon %s has no call %s %q", version.String(), r.Method, r.URL.Path).
			Fix("if Ghostlan was just upgraded, restart the daemon")})
	})
	return mux
}

// Serve answers on the listener until ctx ends, and then closes it.
func Serve(ctx context.Context, listener *Listener, service Service) error {
	web := &http.Server{
		Handler: newHandler(service), MaxHeaderBytes: maxRequestSize,
		// WriteTimeout is for what net/http answers by itself: writeLine renews it.
		ReadTimeout: stallTimeout, WriteTimeout: stallTimeout, IdleTimeout: stallTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, callerKey{}, conn)
		},
	}
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		grace, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		_ = web.Shutdown(grace)
		_ = web.Close()
	})
	err := web.Serve(listener)
	if stop() {
		return err
	}
	<-stopped
	return nil
}

// callerOf relies on a Listener accepting no other kind of connection.
func callerOf(r *http.Request) caller {
	conn := r.Context().Value(callerKey{}).(*callerConn)
	if conn.caller.user != "" {
		return conn.caller
	}
	// Windows names a client that set no options on its pipe only once it has been read from.
	who, _ := identify(conn.Conn)
	return who
}

func trustedOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if who := callerOf(r); !who.trusted() {
			writeJSON(w, http.StatusForbidden, Failure{fault.From(refusal(who))})
			return
		}
		next(w, r)
	}
}

func answer[T any](call func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if value, err := call(r); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, value)
		}
	}
}

// answerFor is answer for a call that takes one parameter.
func answerFor[T any](parameter string, call func(context.Context, string) (T, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (value T, err error) {
		given := r.URL.Query()[parameter]
		if len(given) != 1 || given[0] == "" {
			return value, fault.Newf(fault.BadUsage, "no %s is given, or more than one", parameter).Fix("give one")
		}
		return call(r.Context(), given[0])
	})
}

func writeError(w http.ResponseWriter, err error) {
	failure, code := fault.From(err), http.StatusConflict
	switch failure.Code {
	case fault.BadUsage:
		code = http.StatusBadRequest
	case fault.UnknownMember, fault.UnknownRoom:
		code = http.StatusNotFound
	case fault.Internal:
		code = http.StatusInternalServerError
	default:
	}
	writeJSON(w, code, Failure{failure})
}

func writeJSON[T any](w http.ResponseWriter, code int, value T) {
	w.Header().Set("Content-Type", "application/json")
	if code != http.StatusOK {
		// Otherwise the refusal would wait for the rest of the request.
		w.Header().Set("Connection", "close")
	}
	w.WriteHeader(code)
	writeLine(w, value)
}

// writeLine ignores errors: the request's context tells of a caller that has gone.
func writeLine[T any](w http.ResponseWriter, value T) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(stallTimeout))
	_ = json.NewEncoder(w).Encode(value)
	_ = controller.Flush()
}

// decodeConnect refuses unknown fields, so that a newer CLI's wish is never
// silently ignored by an older daemon.
func decodeConnect(body io.Reader) (ConnectRequest, error) {
	var request ConnectRequest
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err == nil {
		// Only once the body is read does the server notice a caller hanging up.
		_, err = io.Copy(io.Discard, body)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, errTooLarge
	} else if err != nil {
		return request, fault.Newf(fault.BadUsage, "the daemon cannot read the request (%v)", err).Fix("if Ghostlan was just upgraded, restart the daemon")
	}
	return request, nil
}

func (s server) connect(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength > maxRequestSize {
		writeError(w, errTooLarge)
		return
	}
	request, err := decodeConnect(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if err != nil {
		writeError(w, err)
		return
	}
	request.Player = cmp.Or(request.Player, callerOf(r).user)
	w.Header().Set("Content-Type", "application/jsonl")
	status, err := s.service.Connect(r.Context(), request, func(step string) { writeLine(w, connectEvent{Progress: step}) })
	if err != nil {
		writeLine(w, connectEvent{Error: fault.From(err)})
		return
	}
	writeLine(w, connectEvent{Status: &status})
}

// status keeps from other users whom the player has played with.
func (s server) status(r *http.Request) (Status, error) {
	status, err := s.service.Status(r.Context())
	if !callerOf(r).trusted() {
		status.Saved = []SavedRoom{}
	}
	return status, err
}

func (s server) remove(r *http.Request) (Invite, error) {
	members := r.URL.Query()["member"]
	if len(members) == 0 || slices.Contains(members, "") {
		return Invite{}, fault.New(fault.BadUsage, "no member is named").Fix("give a name, an address or a fingerprint")
	}
	return s.service.NewInvite(r.Context(), members)
}

func (s server) qos(r *http.Request) ([]QoSResult, error) {
	query := r.URL.Query()
	request := QoSRequest{Members: query["member"]}
	var errProbes, errBandwidth error
	if query.Has("probes") {
		request.Probes, errProbes = strconv.Atoi(query.Get("probes"))
	}
	if query.Has("bandwidth") {
		request.Bandwidth, errBandwidth = strconv.ParseBool(query.Get("bandwidth"))
	}
	if errProbes != nil || errBandwidth != nil {
		return nil, fault.New(fault.BadUsage, "the query is malformed").Fix("probes is a number, and bandwidth is true or false")
	}
	if !callerOf(r).trusted() {
		if err := s.strangers.Wait(r.Context()); err != nil {
			return nil, err
		}
	}
	return s.service.QoS(r.Context(), request)
}

func (s server) allow(r *http.Request) (Allowed, error) {
	return s.service.Allow(r.Context(), r.URL.Query()["port"], r.Method == http.MethodDelete)
}

func (s server) examine(r *http.Request) (Examination, error) {
	adapter := r.URL.Query().Get("adapter")
	if adapter != "" && adapter != "tun" && adapter != "tap" {
		return Examination{}, fault.New(fault.BadUsage, "the query is malformed").Fix("adapter is tun or tap")
	}
	return s.service.Examine(r.Context(), adapter == "tap")
}

func (s server) setLogging(r *http.Request) (Logging, error) {
	detailed, err := strconv.ParseBool(r.URL.Query().Get("detailed"))
	if err != nil {
		return Logging{}, fault.New(fault.BadUsage, "the query is malformed").Fix("detailed is true or false")
	}
	s.service.SetLogging(Logging{Detailed: detailed})
	return s.service.Logging(), nil
}

func runtimeInfo(*http.Request) (Runtime, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return Runtime{Version: version.String(), Goroutines: runtime.NumGoroutine(), HeapBytes: memory.HeapAlloc}, nil
}
