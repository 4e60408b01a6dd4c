/**
 * Scores a DataFrame with a SavedModel, as a stage of a Spark ML pipeline. The one public class is
 * {@link dev.tenon.spark.TenonTransformer}.
 *
 * <p>On the driver, {@code ModelArchive} zips a model's files, and {@code PackedModel} holds that
 * zip and its signatures. {@code Binding} ties one signature to a DataFrame's columns. The zip is
 * broadcast as a {@code ShippedModel}, which each executor loads once. There {@code Scoring} runs
 * on batches of rows inside {@code mapPartitions}.
 *
 * <p>One jar serves Spark 3.5 and 4, with Scala 2.12 and 2.13. So this package is Java 11, and
 * calls only methods that have the same descriptor in all of them: none that takes or returns a
 * Scala {@code Seq}, and nothing of json4s. {@code scripts/check-spark} checks that.
 *
 * <p>A saved stage records the name of its class and of its parameters, and has the layout that
 * {@code Persistence} describes. None of these may change, since later releases must open it.
 */
package dev.tenon.spark;
