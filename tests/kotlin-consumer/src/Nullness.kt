import dev.tenon.Result
import dev.tenon.nn.Model
import dev.tenon.serving.Outcome
import dev.tenon.serving.ServedModel
import dev.tenon.serving.ServingListener
import java.time.Duration

fun calls(result: Result, model: Model, served: ServedModel, maybe: String?) {
    result.get("y").toFloatArray()
    result.get(maybe) // refused
    model.weight(maybe) // refused
    served.call(mapOf("x" to null)) // refused
    Outcome.of(null)
}

class Careful : ServingListener {
    override fun callEnded(signature: String, latency: Duration, failure: Throwable?) {}
}

class Careless : ServingListener {
    override fun callEnded(signature: String, latency: Duration, failure: Throwable) {} // refused
}
