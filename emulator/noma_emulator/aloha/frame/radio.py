"""From the actions of a frame to its ACKs: fading, power control, jammers and the receiver."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.population import Population
from noma_emulator.aloha.scenario import Scenario
from noma_host import channel, draws
from noma_host.jit.stages import Stage
from noma_host.receiver import Receiver


class Radio:
    """Its arrays are by entry. `sending` is the action, but 0 where power control withholds it.

    Only a sender is sure to have its gain drawn.
    """

    def __init__(self, scenario: Scenario, population: Population, awake: Awake) -> None:
        self._scenario, self._population, self._awake = scenario, population, awake
        size, inverts = population.size, scenario.power_control == "inversion"
        self.gains = np.zeros(size)
        self.sending = np.zeros(size, np.uint32) if inverts else awake.actions
        self.transmit = np.zeros(size * inverts)
        """The power that inversion takes."""
        self._scatter, self._scattered = np.zeros((2, 0)), np.zeros(0, np.int32)
        self.receiver = receiver = Receiver(
            span=awake.span,
            actions=self.sending,
            gains=np.ones(size) if inverts else self.gains,
            run_of=awake.run_of,
            account_of=awake.account_of,
            slots=scenario.slots,
            runs=population.runs,
            accounts=population.runs * len(scenario.groups),
            powers=scenario.powers,
            threshold_db=scenario.threshold_db,
            residue=scenario.cancellation_residue,
            rule=scenario.receiver,
            sparse=max(awake.steady, not awake.any_listed) < scenario.slots * population.runs,
        )
        self.decoded = receiver.decoded
        self.acks = np.zeros(size, np.uint8) if scenario.ack_loss else self.decoded

        gaining = [*self._fading(inverts), *self._slot_gains()]
        self.stages = [receiver.listing, *gaining]
        if inverts:  # Who sends depends on the gains.
            invert = Stage(
                channel.invert,
                span=awake.span,
                actions=awake.actions,
                gains=self.gains,
                power_of=np.array([0, *scenario.powers * scenario.slots], float),
                limit=scenario.power_limit,
                sending=self.sending,
                transmit=self.transmit,
            )
            self.stages = [*gaining, invert, receiver.listing]
        self.stages += [*self._jamming(), *receiver.decoding]
        if loss := scenario.ack_loss:
            heard = {"keys": awake.keys, "decoded": self.decoded, "acks": self.acks}
            self.stages.append(Stage(channel.lose_acks, span=awake.span, loss=loss, **heard))

    def _fading(self, for_all: bool) -> list[Stage]:
        scenario, population, awake = self._scenario, self._population, self._awake
        faded = {"span": awake.span, "mean_gains": awake.mean_gains, "gains": self.gains}
        correlation = scenario.fading_correlation
        if scenario.fading == "none":
            return [Stage(channel.no_fading, **faded)]
        if scenario.fading == "rayleigh" and not correlation:
            if for_all:
                return [Stage(channel.rayleigh_fading, keys=awake.keys, **faded)]
            stage = Stage(
                channel.rayleigh_fading_of_senders,
                **faded,
                keys=awake.keys,
                sent=self.receiver.sent,
                senders=self.receiver.senders,
                fades=np.zeros(population.size),
            )
            return [stage]
        self._scatter = np.zeros((2, population.size))
        self._scattered = np.zeros(population.size, np.int32)
        scatter = np.zeros_like(self._scatter) if awake.any_listed else self._scatter
        start = population.for_newcomers(
            channel.start_scatter,
            keys=population.keys,
            scatter=self._scatter,
            scattered=self._scattered,
        )
        k_factor = scenario.rician_k if scenario.fading == "rician" else 0.0
        process = {"keys": awake.keys, "correlation": correlation}
        fade = Stage(channel.rician_fading, **faded, **process, scatter=scatter, k_factor=k_factor)
        if not awake.any_listed:
            return [start, fade]
        kept = {"span": awake.span, "who": awake.who, "scatter": scatter}
        kept |= {"kept": self._scatter, "scattered": self._scattered}
        memory = channel.scatter_memory(correlation)
        recall = Stage(
            channel.recall_scatter, **kept, **process, memory=memory, drawn=np.zeros((2, 256))
        )
        return [start, recall, fade, Stage(channel.keep_scatter, **kept)]

    def _slot_gains(self) -> list[Stage]:
        scenario, population, awake = self._scenario, self._population, self._awake
        chosen = {"actions": awake.actions, "slot_of": self.receiver.slot_of, "gains": self.gains}
        stages = []
        if scenario.slot_spread_db:
            factors = channel.log_normal_quantiles(scenario.slot_spread_db)
            spread = {"span": awake.span, "keys": awake.keys, "factors": factors}
            stages.append(Stage(channel.spread_over_slots, **chosen, **spread))
        for cohort in population.cohorts:
            if (survey := cohort.group.positions) and survey.gains_db.shape[1] > 1:
                measured = np.ascontiguousarray(channel.from_db(survey.gains_db))
                stage = Stage(
                    channel.measured_slot_gains,
                    **chosen,
                    span=awake.span_of(cohort),
                    who=awake.who,
                    first=population.indices(cohort).start,
                    runs=population.runs,
                    factors=measured / measured.mean(axis=1, keepdims=True),
                )
                stages.append(stage)
        return stages

    def _jamming(self) -> list[Stage]:
        receiver, jammers = self.receiver, self._scenario.jammers
        columns = {"only_if": receiver.sent, "used": receiver.used, "noise": receiver.noise}
        stages = [Stage(channel.quieten, **columns)] if jammers else []
        for number, jammer in enumerate(jammers):
            jammed = np.zeros(self._scenario.slots, np.uint8)
            jammed[list(jammer.slots)] = 1
            stage = Stage(
                channel.jam,
                **columns,
                slots=receiver.slots,
                runs=receiver.runs,
                run_keys=draws.bits(self._population.run_keys, number, draws.JAMMER),
                jammed=jammed,
                power=channel.from_db(jammer.power_db),
                duty=jammer.duty,
                start=jammer.start,
                stop=jammer.stop,
            )
            stages.append(stage)
        return stages

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame, by their keys in a checkpoint."""
        return {
            "scatter": self._scatter,
            "scattered": self._scattered,
            "outcomes": self.receiver.outcomes,
        }
