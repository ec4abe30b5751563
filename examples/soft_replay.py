"""A method of your own: replay whose buffered rows are also distilled from the previous task's network."""

from torch import Tensor

from learners.networks import Batch, ExperienceReplay, Network, State, Task


class SoftReplay(ExperienceReplay):
    alpha: float = 1.0

    needs_tasks = True  # it acts at a task's end
    trains_together = True  # nothing here mixes runs, so many orders may train at once

    def loss(self, network: Network, batch: Batch, state: State) -> Tensor:
        replayed = state.buffer.draw()
        outputs = network(replayed.x)
        loss = batch.cross_entropy(network(batch.x)) + replayed.cross_entropy(outputs)
        if state.task == 0:
            return loss
        targets = state.own.previous(replayed.x)
        return loss + self.alpha * replayed.distillation(outputs, targets, among=state.old, temperature=2)

    def end_task(self, network: Network, task: Task, state: State) -> None:
        state.own.previous = network.frozen()
