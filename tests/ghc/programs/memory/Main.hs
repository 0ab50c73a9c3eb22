{-# LANGUAGE CPP, MagicHash, UnboxedTuples #-}
-- Byte arrays, addresses, atomics and boxed arrays.
module Main (main) where

import Control.Monad (forM_)
import GHC.Exts
import GHC.IO (IO (..))
import System.Mem (performGC, performMinorGC)

data Bytes = Bytes (MutableByteArray# RealWorld)

effect :: (State# RealWorld -> State# RealWorld) -> IO ()
effect f = IO (\s -> (# f s, () #))

patterned :: IO Bytes
patterned = do
  bytes@(Bytes a) <- IO $ \s -> case newPinnedByteArray# 64# s of (# t, a #) -> (# t, Bytes a #)
  forM_ [0 .. 63] $ \(I# i) -> effect (writeInt8Array# a i (i *# 37# +# 129#))
  pure bytes
{-# NOINLINE patterned #-}

dump :: String -> Bytes -> IO ()
dump name (Bytes a) = do
  contents <- mapM (\(I# i) -> IO $ \s -> case readWordArray# a i s of (# t, w #) -> (# t, W# w #)) [0 .. 7]
  putStrLn (name ++ " " ++ show contents)
{-# NOINLINE dump #-}

#define WITH(name,action) patterned >>= \bytes@(Bytes a) -> (action) >> dump "name" bytes
#define GET(box,op) IO (\s -> case op s of (# t, x #) -> (# t, box x #))
#define MOVE(box,get,set) WITH(get,GET(box,get a 3#) >>= \v@(box x) -> print v >> effect (set a 5# x))
#define VIA(box,get,set) WITH(get,GET(box,get (start a) 3#) >>= \v@(box x) -> print v >> effect (set (start a) 5# x))
#define ATOMIC(op) WITH(op,GET(I#,op a 2# 0x0f0f0f0f0f#) >>= print)

start :: MutableByteArray# RealWorld -> Addr#
start a = byteArrayContents# (unsafeCoerce# a)

data Boxes = Boxes (MutableArray# RealWorld [Int]) (SmallMutableArray# RealWorld [Int]) (MutVar# RealWorld [Int])

-- Young values in old containers survive only if the write barriers are right.
boxed :: IO ()
boxed = do
  Boxes large small cell <- IO $ \s -> case newArray# 1000# [] s of
    (# t, a #) -> case newSmallArray# 6# [] t of (# u, b #) -> case newMutVar# [] u of (# v, c #) -> (# v, Boxes a b c #)
  performGC >> performGC
  forM_ [1 .. 200] $ \n@(I# i) -> do
    effect (writeArray# large (i *# 4#) [n .. n + 2])
    effect (writeSmallArray# small (i `remInt#` 6#) [n * n])
    IO (readMutVar# cell) >>= \old -> effect (writeMutVar# cell (n : take 3 old))
    effect (copyMutableArray# large (i *# 4#) large (i *# 4# +# 130#) 3#)
    performMinorGC
  effect (copySmallMutableArray# small 0# small 1# 4#)
  mapM (\(I# i) -> IO (readArray# large i)) [0 .. 999] >>= print . sum . concat
  IO (\s -> case cloneSmallMutableArray# small 2# 3# s of (# t, c #) -> readSmallArray# c 2# t) >>= print
  IO (\s -> case freezeArray# large 4# 8# s of (# t, c #) -> case indexArray# c 4# of (# x #) -> (# t, x #)) >>= print
  IO (readMutVar# cell) >>= print

main :: IO ()
main = do
  MOVE(I#,readInt8Array#,writeInt8Array#); MOVE(I#,readInt16Array#,writeInt16Array#)
  MOVE(I#,readInt32Array#,writeInt32Array#); MOVE(I#,readInt64Array#,writeInt64Array#)
  MOVE(W#,readWord8Array#,writeWord8Array#); MOVE(W#,readWord16Array#,writeWord16Array#)
  MOVE(W#,readWord32Array#,writeWord32Array#); MOVE(C#,readCharArray#,writeCharArray#)
  MOVE(F#,readFloatArray#,writeFloatArray#); MOVE(D#,readDoubleArray#,writeDoubleArray#)
  MOVE(I#,readWord8ArrayAsInt16#,writeWord8ArrayAsInt16#); MOVE(W#,readWord8ArrayAsWord64#,writeWord8ArrayAsWord64#)
  MOVE(D#,readWord8ArrayAsDouble#,writeWord8ArrayAsDouble#); MOVE(I#,atomicReadIntArray#,atomicWriteIntArray#)
  VIA(I#,readInt8OffAddr#,writeInt8OffAddr#); VIA(W#,readWord16OffAddr#,writeWord16OffAddr#)
  VIA(I#,readInt32OffAddr#,writeInt32OffAddr#); VIA(D#,readDoubleOffAddr#,writeDoubleOffAddr#)
  ATOMIC(fetchAddIntArray#); ATOMIC(fetchSubIntArray#); ATOMIC(fetchAndIntArray#)
  ATOMIC(fetchNandIntArray#); ATOMIC(fetchOrIntArray#); ATOMIC(fetchXorIntArray#)
  WITH(cas,GET(I#,casIntArray# a 1# 0# 7#) >>= \(I# old) -> GET(I#,casIntArray# a 1# old 9#) >>= print)
  WITH(exchange,GET(W#,atomicExchangeWordAddr# (start a) 11##) >>= print)
  WITH(casAddr,GET(W#,atomicCasWordAddr# (start a) 11## 12##) >>= print)
  WITH(constant sizes,effect (copyMutableByteArray# a 0# a 3# 21#) >> effect (setByteArray# a 33# 17# 0xab#))
  WITH(aligned,effect (copyByteArray# (unsafeCoerce# a) 0# a 32# 16#) >> effect (setByteArray# a 8# 16# 0#))
  forM_ [0, 1, 9, 30] $ \(I# n) -> do
    WITH(overlap,effect (copyMutableByteArray# a 5# a 2# n) >> effect (setByteArray# a 34# n n))
    WITH(literal,effect (copyAddrToByteArray# "a literal of more than thirty bytes"# a 1# n))
    WITH(compare,print (signum (I# (compareByteArrays# (unsafeCoerce# a) 0# (unsafeCoerce# a) 7# n))))
  WITH(hints,effect (prefetchMutableByteArray3# a 0#) >> effect (prefetchAddr0# (start a) 8#) >> effect (touch# a))
  WITH(punning,effect (writeDoubleArray# a 0# 1.5##) >> GET(I#,readInt32OffAddr# (start a) 1#) >>= print)
  boxed
