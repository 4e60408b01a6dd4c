/**
 * Builds, trains and exports neural networks, on any of Tenon's devices.
 *
 * <pre>{@code
 * try (Model model =
 *     Model.sequential(Input.of(784), Layers.dense(256, Activation.RELU), Layers.dense(10))) {
 *   Trainer trainer = new Trainer(model, Loss.crossEntropy(), Optimizer.adam(1e-3));
 *   trainer.fit(Dataset.of(features, labels), 5);
 *   model.export(Path.of("classifier"));
 * }
 * }</pre>
 *
 * <p>Start at {@link dev.tenon.nn.Layers}, {@link dev.tenon.nn.Model}, {@link dev.tenon.nn.Dataset}
 * and {@link dev.tenon.nn.Trainer}.
 *
 * <p>This package only describes models and builds graphs; {@link dev.tenon} runs them.
 */
@NullMarked
package dev.tenon.nn;

import org.jspecify.annotations.NullMarked;
