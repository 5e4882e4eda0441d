package tick

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopsThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		slow := Next(5 * time.Second)
		time.Sleep(Until(5*time.Second) / 3)
		fast := <-Next(time.Second)
		at := <-slow
		if waited := at.Sub(start); waited <= 0 || waited > 5*time.Second {
			t.Errorf("the first tick came after %v, want it within the period", waited)
		}
		if apart := at.Sub(fast); apart%time.Second != 0 {
			t.Errorf("the loops ticked %v apart, want whole seconds", apart)
		}
		if next := Until(5 * time.Second); next != 5*time.Second {
			t.Errorf("at a tick, the next one is %v away, want a whole period", next)
		}
	})
}
