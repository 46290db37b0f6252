from planloop_executor.turns import Ticket, next_in_turn


def test_a_steady_stream_for_the_loaded_model_does_not_starve_another():
    waiting, served = [Ticket("cold", 0)], []
    while "cold" not in served:
        waiting.append(Ticket("warm", 0))
        waiting.remove(ticket := next_in_turn(waiting, {"warm"}))
        served.append(ticket.model)
    assert served == ["warm"] * 8 + ["cold"]


def test_priority_beats_being_loaded():
    assert next_in_turn([Ticket("warm", 0), Ticket("cold", 1)], {"warm"}).model == "cold"
