import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.LongStream;
import org.apache.datasketches.hash.MurmurHash3;
import org.apache.datasketches.hll.HllSketch;
import org.apache.datasketches.hll.TgtHllType;
import org.apache.datasketches.kll.KllDoublesSketch;
import org.apache.datasketches.kll.KllFloatsSketch;
import org.apache.datasketches.memory.Memory;
import org.apache.datasketches.quantiles.DoublesSketch;
import org.apache.datasketches.quantiles.DoublesUnion;
import org.apache.datasketches.quantiles.UpdateDoublesSketch;
import org.apache.datasketches.theta.CompactSketch;
import org.apache.datasketches.theta.SetOperation;
import org.apache.datasketches.theta.Union;
import org.apache.datasketches.theta.UpdateSketch;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesSetOperationBuilder;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesSketch;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesSketchIterator;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesSketches;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesUnion;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesUpdatableSketch;
import org.apache.datasketches.tuple.arrayofdoubles.ArrayOfDoublesUpdatableSketchBuilder;

/**
 * Has Apache's library make random sketches and unite them, and then read tamp's union of the same images and compare.
 * The arguments are the program t/merge/unite-sketches and the number of rounds. Each round's number is its seed. The
 * library's own coin for quantiles has none, so ranks are held against the true ones.
 */
public class SketchOracle {
    private static final int[] SIZES = {0, 1, 1, 2, 7, 8, 16, 17, 25, 64, 200, 201, 385, 1500, 12_000};
    /** Longs whose coupons are so high that HLL_4 must list them as exceptions. */
    private static final long[] RARE_VALUES = LongStream.iterate(0, value -> value + 1)
        .filter(value -> Long.numberOfLeadingZeros(MurmurHash3.hash(value, 9001)[1]) >= 17)
        .limit(6).toArray();

    private final PrintStream requests;
    private final BufferedReader replies;
    private Random random;
    private List<double[]> inputs;

    SketchOracle(Process tamp) {
        requests = new PrintStream(tamp.getOutputStream(), true);
        replies = tamp.inputReader();
    }

    public static void main(String[] arguments) throws Exception {
        Process tamp = new ProcessBuilder(arguments[0]).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        SketchOracle oracle = new SketchOracle(tamp);
        int rounds = Integer.parseInt(arguments[1]);
        for (int seed = 0; seed < rounds; seed++) {
            try {
                oracle.round(seed);
            } catch (RuntimeException | AssertionError failure) {
                throw new AssertionError("seed " + seed, failure);
            }
        }
        oracle.requests.close();
        same("exit status", tamp.waitFor(), 0);
        System.out.println(rounds + " rounds agree");
    }

    void round(int seed) throws IOException {
        random = new Random(seed * 1_000_003L);
        inputs = new ArrayList<>();
        int largest = 1 + random.nextInt(SIZES.length);
        for (int left = 1 + random.nextInt(5); left > 0; left--) {
            int size = SIZES[random.nextInt(largest)];
            inputs.add(random.ints(size, -size, 2 * size + 1).mapToDouble(number -> number / 4.0).toArray());
        }
        theta();
        tuples();
        hll();
        quantiles();
        kllDoubles();
        kllFloats();
    }

    static void same(String what, Object found, Object expected) {
        if (!Objects.deepEquals(found, expected)) {
            throw new AssertionError(what + ": " + found + ", but the library has " + expected);
        }
    }

    static void near(String what, double found, double expected, double tolerance) {
        if (!(Math.abs(found - expected) <= tolerance)) {
            throw new AssertionError(what + ": " + found + " is not within " + tolerance + " of " + expected);
        }
    }

    int powerOfTwo(int least, int most) {
        return 1 << least + random.nextInt(most - least + 1);
    }

    /** Null for no bytes. */
    Memory unite(String settings, List<byte[]> images) throws IOException {
        StringBuilder line = new StringBuilder(settings);
        images.forEach(image -> line.append(" x").append(HexFormat.of().formatHex(image)));
        requests.println(line);
        String reply = replies.readLine();
        if (reply == null || !reply.startsWith("x")) {
            throw new AssertionError(settings + ": " + reply);
        }
        return reply.length() == 1 ? null : Memory.wrap(HexFormat.of().parseHex(reply.substring(1)));
    }

    void theta() throws IOException {
        int size = powerOfTwo(4, 11);
        Union union = SetOperation.builder().setNominalEntries(size).buildUnion();
        List<byte[]> images = new ArrayList<>();
        for (double[] values : inputs) {
            UpdateSketch sketch = UpdateSketch.builder().setNominalEntries(powerOfTwo(4, 11))
                .setP(random.nextInt(6) == 0 ? 0.1f : 1).build();
            Arrays.stream(values).forEach(sketch::update);
            CompactSketch compact = sketch.compact(random.nextInt(4) > 0, null);
            images.add(compact.toByteArray());
            union.union(compact);
        }
        Memory ours = unite("thetaSketch " + size + " 0 0", images);
        CompactSketch theirs = union.getResult();
        same("theta is empty", ours == null, theirs.isEmpty());
        if (ours != null) {
            Union again = SetOperation.builder().setNominalEntries(size).buildUnion();
            again.union(ours);
            same("theta", again.getResult().toByteArray(), theirs.toByteArray());
            same("theta's estimate", CompactSketch.wrap(ours).getEstimate(), theirs.getEstimate());
        }
    }

    static Map<Long, List<Double>> entries(ArrayOfDoublesSketch sketch) {
        Map<Long, List<Double>> entries = new TreeMap<>();
        for (ArrayOfDoublesSketchIterator entry = sketch.iterator(); entry.next();) {
            entries.put(entry.getKey(), Arrays.stream(entry.getValues()).boxed().toList());
        }
        return entries;
    }

    /** The values are quarters, which add up exactly in any order. */
    void tuples() throws IOException {
        int size = powerOfTwo(4, 11);
        int width = 1 + random.nextInt(3);
        ArrayOfDoublesUnion union =
            new ArrayOfDoublesSetOperationBuilder().setNominalEntries(size).setNumberOfValues(width).buildUnion();
        List<byte[]> images = new ArrayList<>();
        for (double[] values : inputs) {
            ArrayOfDoublesUpdatableSketch sketch = new ArrayOfDoublesUpdatableSketchBuilder()
                .setNominalEntries(powerOfTwo(4, 11)).setNumberOfValues(width).build();
            for (double value : values) {
                sketch.update(value, random.ints(width, 1, 100).mapToDouble(number -> number / 4.0).toArray());
            }
            images.add(sketch.compact().toByteArray());
            union.union(sketch.compact());
        }
        ArrayOfDoublesSketch ours =
            ArrayOfDoublesSketches.wrapSketch(unite("arrayOfDoublesSketch " + size + " 0 " + width, images));
        ArrayOfDoublesSketch theirs = union.getResult();
        same("tuples", entries(ours), entries(theirs));
        same("tuples' theta", ours.getTheta(), theirs.getTheta());
        same("tuples' width", ours.getNumValues(), width);
        same("tuples are empty", ours.isEmpty(), theirs.isEmpty());
    }

    /** The registers, or else the sorted coupons. */
    static Object contents(HllSketch sketch) {
        byte[] image = sketch.copyAs(TgtHllType.HLL_8).toCompactByteArray();
        if ((image[7] & 3) == 2) {
            return Arrays.copyOfRange(image, 40, image.length);
        }
        int[] coupons = new int[image.length / 4 - image[0]];
        Memory.wrap(image).getIntArray(4L * image[0], coupons, 0, coupons.length);
        Arrays.sort(coupons);
        return coupons;
    }

    TgtHllType hllType() {
        return TgtHllType.values()[random.nextInt(3)];
    }

    void hll() throws IOException {
        int lgK = 4 + random.nextInt(10);
        TgtHllType type = hllType();
        org.apache.datasketches.hll.Union union = new org.apache.datasketches.hll.Union(lgK);
        List<byte[]> images = new ArrayList<>();
        for (double[] values : inputs) {
            HllSketch sketch = new HllSketch(4 + random.nextInt(10), hllType());
            Arrays.stream(values).forEach(sketch::update);
            if (values.length > 0 && random.nextInt(4) == 0) {
                sketch.update(RARE_VALUES[random.nextInt(RARE_VALUES.length)]);
            }
            images.add(sketch.toCompactByteArray());
            union.update(sketch);
        }
        Memory image = unite("HLLSketch " + lgK + " " + type.ordinal() + " 0", images);
        HllSketch theirs = union.getResult(type);
        same("HLL is empty", image == null, theirs.isEmpty());
        if (image == null) {
            return;
        }
        for (HllSketch ours : List.of(HllSketch.wrap(image), HllSketch.heapify(image))) {
            same("HLL", contents(ours), contents(theirs));
            same("HLL's type", ours.getTgtHllType(), type);
            near("HLL's estimate from its header", ours.getCompositeEstimate(), theirs.getCompositeEstimate(), 1e-6);
            near("HLL's estimate", ours.getEstimate(), theirs.getEstimate(),
                 4 * 1.04 / Math.sqrt(1 << theirs.getLgConfigK()) * Math.max(ours.getEstimate(), theirs.getEstimate()));
        }
    }

    double[] sortedValues() {
        return inputs.stream().flatMapToDouble(Arrays::stream).sorted().toArray();
    }

    /** Ranks count the values up to and including the given one. */
    void checkRanks(String what, DoubleUnaryOperator rank, double error) {
        double[] sorted = sortedValues();
        for (int at = 0; at < sorted.length; at += 1 + sorted.length / 100) {
            while (at + 1 < sorted.length && sorted[at + 1] == sorted[at]) {
                at++;
            }
            near(what + "'s rank of " + sorted[at], rank.applyAsDouble(sorted[at]), (at + 1.0) / sorted.length, error + 1e-9);
        }
    }

    void quantiles() throws IOException {
        int k = powerOfTwo(1, 8);
        DoublesUnion union = DoublesUnion.builder().setMaxK(k).build();
        List<byte[]> images = new ArrayList<>();
        int leastK = k;
        for (double[] values : inputs) {
            UpdateDoublesSketch sketch = DoublesSketch.builder().setK(powerOfTwo(1, 8)).build();
            Arrays.stream(values).forEach(sketch::update);
            images.add(sketch.toByteArray(true));
            union.union(sketch);
            leastK = sketch.isEstimationMode() ? Math.min(leastK, sketch.getK()) : leastK;
        }
        Memory image = unite("quantilesDoublesSketch " + k + " 0 0", images);
        DoublesSketch theirs = union.getResult();
        same("quantiles are empty", image == null, theirs.isEmpty());
        if (image == null) {
            return;
        }
        DoublesUnion again = DoublesUnion.builder().setMaxK(k).build();
        again.union(image);
        for (DoublesSketch ours : List.of(DoublesSketch.wrap(image), again.getResult())) {
            same("quantiles", List.of(ours.getN(), ours.getMinItem(), ours.getMaxItem(), ours.getK()),
                 List.of(theirs.getN(), theirs.getMinItem(), theirs.getMaxItem(), leastK));
            same("quantiles' k is the library's or finer", ours.getK() >= theirs.getK(), true);
            checkRanks("quantiles", ours::getRank, ours.isEstimationMode() ? 2 * ours.getNormalizedRankError(true) : 0);
        }
    }

    void kllDoubles() throws IOException {
        int k = 8 + random.nextInt(300);
        KllDoublesSketch theirs = KllDoublesSketch.newHeapInstance(k);
        List<byte[]> images = new ArrayList<>();
        for (double[] values : inputs) {
            KllDoublesSketch sketch = KllDoublesSketch.newHeapInstance(8 + random.nextInt(300));
            Arrays.stream(values).forEach(sketch::update);
            images.add(sketch.toByteArray());
            theirs.merge(sketch);
        }
        Memory image = unite("KllDoublesSketch " + k + " 0 0", images);
        same("KLL is empty", image == null, theirs.isEmpty());
        if (image == null) {
            return;
        }
        KllDoublesSketch again = KllDoublesSketch.newHeapInstance(k);
        again.merge(KllDoublesSketch.wrap(image));
        for (KllDoublesSketch ours : List.of(KllDoublesSketch.wrap(image), again)) {
            same("KLL", List.of(ours.getN(), ours.getMinItem(), ours.getMaxItem(), ours.getNormalizedRankError(true)),
                 List.of(theirs.getN(), theirs.getMinItem(), theirs.getMaxItem(), theirs.getNormalizedRankError(true)));
            checkRanks("KLL", ours::getRank, theirs.isEstimationMode() ? 2 * ours.getNormalizedRankError(true) : 0);
        }
        KllDoublesSketch grown = KllDoublesSketch.heapify(image);
        random.doubles(3L * k).forEach(grown::update);
        same("KLL after more values", grown.getN(), theirs.getN() + 3L * k);
    }

    void kllFloats() throws IOException {
        int k = 8 + random.nextInt(300);
        KllFloatsSketch theirs = KllFloatsSketch.newHeapInstance(k);
        List<byte[]> images = new ArrayList<>();
        for (double[] values : inputs) {
            KllFloatsSketch sketch = KllFloatsSketch.newHeapInstance(8 + random.nextInt(300));
            Arrays.stream(values).forEach(value -> sketch.update((float) value));
            images.add(sketch.toByteArray());
            theirs.merge(sketch);
        }
        Memory image = unite("KllFloatsSketch " + k + " 0 0", images);
        same("KLL of floats is empty", image == null, theirs.isEmpty());
        if (image != null) {
            KllFloatsSketch ours = KllFloatsSketch.wrap(image);
            same("KLL of floats", List.of(ours.getN(), ours.getMinItem(), ours.getMaxItem(), ours.getK()),
                 List.of(theirs.getN(), theirs.getMinItem(), theirs.getMaxItem(), k));
            checkRanks("KLL of floats", value -> ours.getRank((float) value),
                       theirs.isEstimationMode() ? 2 * ours.getNormalizedRankError(true) : 0);
        }
    }
}
