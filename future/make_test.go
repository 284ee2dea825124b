package future_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/asynchttp/asynchttp/future"
)

func TestGoGivesWhatItsWorkReturnsOrHowItEnded(t *testing.T) {
	failure := errors.New("failure")
	if got, err := future.Go(func(context.Context) (int, error) { return 7, nil }).Wait(t.Context()); got != 7 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	if _, err := future.Go(func(context.Context) (int, error) { panic(failure) }).Wait(t.Context()); !errors.Is(err, failure) {
		t.Errorf("after a panic: %v", err)
	}
	if _, err := future.Go(func(context.Context) (int, error) { runtime.Goexit(); return 0, nil }).Wait(t.Context()); err == nil {
		t.Error("no error after a Goexit")
	}
}

func TestChainPassesOnAFailureForNextToMend(t *testing.T) {
	failure := errors.New("failure")
	f := future.Chain(future.Failed[int](failure), func(_ int, err error) *future.Future[error] { return future.Resolved(err) })
	if got, err := f.Wait(t.Context()); !errors.Is(got, failure) || err != nil || f.Cancel() {
		t.Errorf("got %v, %v", got, err)
	}
	for name, next := range map[string]func(int, error) *future.Future[int]{
		"nil":    func(int, error) *future.Future[int] { return nil },
		"Goexit": func(int, error) *future.Future[int] { runtime.Goexit(); return nil },
	} {
		if _, err := future.Chain(future.Resolved(1), next).Wait(t.Context()); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCancellingAChainReachesWhicheverFutureIsRunning(t *testing.T) {
	for stage := range 2 {
		synctest.Test(t, func(t *testing.T) {
			var started, stopped [2]bool
			step := func(i int) *future.Future[int] {
				return future.Go(func(ctx context.Context) (int, error) {
					started[i] = true
					if i == stage {
						<-ctx.Done()
						stopped[i] = true
					}
					return i, nil
				})
			}
			f := future.Chain(step(0), func(int, error) *future.Future[int] { return step(1) })
			synctest.Wait()
			cancelled := f.Cancel()
			synctest.Wait()
			if _, err := f.Wait(t.Context()); !cancelled || !errors.Is(err, context.Canceled) || !stopped[stage] || started[1] != (stage == 1) {
				t.Errorf("stage %d: Cancel %v, error %v, started %v, stopped %v", stage, cancelled, err, started, stopped)
			}
		})
	}
}
